package lambda

import (
	"cmp"
	"net/http"
	"time"

	"rollcall/internal/sandbox/wire"
	"rollcall/internal/sandbox/world"
)

const importError = "Unable to import module 'main'"

func (c call) invoke(qualifier string, reply *wire.Response) (any, error) {
	if qualifier == "" && c.Managed {
		qualifier = LatestPublished
	}
	v, queued := c.Resolve(qualifier), c.HTTP.Header.Get("X-Amz-Invocation-Type") == "Event"
	switch {
	case v == nil:
		return nil, notFound(c.Name + ":" + qualifier)
	case c.Tenanted != (c.HTTP.Header.Get("X-Amz-Tenant-Id") != ""):
		return nil, invalid("A tenant id must be given if the function has tenant isolation, and only then.")
	case c.Durable && !queued:
		return nil, invalid("You cannot synchronously invoke a durable function with an executionTimeout greater than 15 minutes.")
	case queued && !c.Durable:
		return nil, wire.NotModelled("asynchronous calls of a function that is not durable")
	}
	waking := v.State == "Inactive"
	if waking {
		v.State, v.pending = "", true
		c.s.w.Work(time.Minute, func() { v.pending = false })
	}
	switch {
	case queued:
		c.start(v, reply)
		return nil, nil
	case waking:
		return nil, wire.Refusal(http.StatusBadGateway, "ResourceNotReadyException", "The function is being restored. Try again.")
	case !v.Callable() || c.Managed && v.Number == Latest:
		return nil, conflict("The function is not Active.")
	}
	c.Invoked = append(c.Invoked, v.Number)
	reply.Header.Set("X-Amz-Executed-Version", v.Number)
	if v.flaw == FailsWhenInvoked {
		reply.Header.Set("X-Amz-Function-Error", "Unhandled")
		return object{"errorType": "Runtime.ImportModuleError", "errorMessage": importError}, nil
	}
	return object{"version": v.Number, "codeSha256": v.SHA256}, nil
}

// execution is one of a durable function.
type execution struct{ version, status string }

const executionTime = 30 * time.Second

// start begins an execution, unless one of that name exists.
func (c call) start(v *Version, reply *wire.Response) {
	name := cmp.Or(c.HTTP.Header.Get("X-Amz-Durable-Execution-Name"), c.s.w.UUID())
	arn := world.ARN("lambda", "function:"+c.Name+":"+v.Number+"/durable-execution/"+name+"/1")
	reply.Status = http.StatusAccepted
	if reply.Header.Set("X-Amz-Durable-Execution-Arn", arn); c.s.executions[arn] != nil {
		return
	}
	e := &execution{v.Number, "RUNNING"}
	c.s.executions[arn], c.Invoked = e, append(c.Invoked, v.Number)
	c.s.w.Work(executionTime, func() {
		if e.status = "SUCCEEDED"; v.flaw == FailsWhenInvoked {
			e.status = "FAILED"
		}
	})
}

func (s *Service) describeExecution(arn string) (object, error) {
	e := s.executions[arn]
	if e == nil {
		return nil, notFound(arn)
	}
	info := object{"DurableExecutionArn": arn, "Status": e.status, "Version": e.version}
	if e.status == "FAILED" {
		info["Error"] = object{"ErrorMessage": importError}
	}
	return info, nil
}
