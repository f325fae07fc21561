package lambda

import (
	"cmp"
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"regexp"
	"strings"
	"time"

	"rollcall/internal/sandbox/wire"
	"rollcall/internal/sandbox/world"
)

type object = map[string]any

// call is a request with its function found.
type call struct {
	*wire.Request
	*Function
	alias string
}

var (
	path = regexp.MustCompile(`^/2015-03-31/functions/([^/]+)(/[a-z]+)?(?:/([^/]+))?$`)

	operations = map[string]string{
		"GET ": "GetFunction", "GET /configuration": "GetFunctionConfiguration", "PUT /configuration": "UpdateFunctionConfiguration",
		"PUT /code": "UpdateFunctionCode", "POST /versions": "PublishVersion", "GET /versions": "ListVersionsByFunction",
		"GET /aliases/": "GetAlias", "PUT /aliases/": "UpdateAlias", "POST /invocations": "InvokeFunction",
	}
)

// Operation implements wire.Service.
func (*Service) Operation(r *wire.Request) string {
	m := path.FindStringSubmatch(r.HTTP.URL.Path)
	if m == nil {
		return ""
	}
	if m[3] != "" {
		m[2] += "/"
	}
	return operations[r.HTTP.Method+" "+m[2]]
}

// Serve implements wire.Service.
func (s *Service) Serve(r *wire.Request) (wire.Response, error) {
	operation := s.Operation(r)
	if operation == "" {
		return wire.Response{}, wire.NotModelled("the request %s %s", r.HTTP.Method, r.HTTP.URL.Path)
	}
	m := path.FindStringSubmatch(r.HTTP.URL.Path)
	c := call{r, s.functions[strings.TrimPrefix(m[1], world.ARN("lambda", "function:"))], m[3]}
	qualifier := r.HTTP.URL.Query().Get("Qualifier")
	if c.Function == nil || c.Resolve(qualifier) == nil || c.alias != "" && c.Aliases[c.alias] == nil {
		return wire.Response{}, wire.Refusal(http.StatusNotFound, "ResourceNotFoundException", "Function not found: "+m[1])
	}
	reply, v := wire.Response{Status: http.StatusOK, Header: http.Header{"Content-Type": {"application/json"}}}, c.Resolve(qualifier)
	var (
		out any
		err error
	)
	switch operation {
	case "GetFunction":
		code := object{"RepositoryType": "S3", "Location": c.location(v)}
		if v.SourceKey != "" {
			code["SourceKMSKeyArn"] = v.SourceKey
		}
		out = object{"Configuration": c.describe(v), "Code": code}
	case "GetFunctionConfiguration":
		out = c.describe(v)
	case "UpdateFunctionConfiguration":
		out, err = wire.Op(c.updateSettings)(r)
	case "UpdateFunctionCode":
		out, err = wire.Op(c.updateCode)(r)
	case "PublishVersion":
		out, err = wire.Op(c.publish)(r)
	case "ListVersionsByFunction":
		out = c.listVersions()
	case "GetAlias":
		out = c.describeAlias()
	case "UpdateAlias":
		out, err = wire.Op(c.updateAlias)(r)
	case "InvokeFunction":
		out, err = c.invoke(v, reply.Header)
	}
	if err == nil {
		reply.Body, err = json.Marshal(out)
	}
	return reply, err
}

// Refuse implements wire.Service.
func (*Service) Refuse(e *wire.Error) wire.Response {
	reply := wire.JSON{Version: "1.1"}.Refuse(e)
	reply.Header.Set("X-Amzn-Errortype", e.Code)
	return reply
}

// Throttled implements wire.Service.
func (*Service) Throttled() *wire.Error {
	return wire.Refusal(http.StatusTooManyRequests, "TooManyRequestsException", "Rate exceeded")
}

func invalid(format string, args ...any) error {
	return wire.Errorf("InvalidParameterValueException", format, args...)
}

func stale() error {
	return wire.Refusal(http.StatusPreconditionFailed, "PreconditionFailedException",
		"The Revision Id provided does not match the latest Revision Id.")
}

func (c call) describe(v *Version) object {
	info := object{
		"FunctionName": c.Name, "FunctionArn": world.ARN("lambda", "function:"+c.Name), "Version": v.Number, "CodeSha256": v.SHA256,
		"MemorySize": v.MemoryMiB, "Runtime": "python3.13", "Handler": "main.handle", "PackageType": "Zip",
		"State": cmp.Or(v.State, "Active"), "LastUpdateStatus": "Successful", "RevisionId": "version-" + v.Number,
		"Role":    "arn:aws:iam::" + world.Account + ":role/" + cmp.Or(v.Role, c.Name),
		"Timeout": 30, "Description": "", "Architectures": []string{"x86_64"},
		"Environment": object{"Variables": object{"STAGE": "prod"}}, "EphemeralStorage": object{"Size": 512},
		"TracingConfig": object{"Mode": "PassThrough"}, "SnapStart": object{"ApplyOn": "None", "OptimizationStatus": "Off"},
		"LoggingConfig":        object{"LogFormat": "Text", "LogGroup": "/aws/lambda/" + c.Name},
		"RuntimeVersionConfig": object{"RuntimeVersionArn": "arn:aws:lambda:" + world.Region + "::runtime:" + v.Number},
	}
	if c.Image {
		info["PackageType"] = "Image"
	}
	if c.Sealed {
		denial := object{"ErrorCode": "AccessDeniedException", "Message": "Lambda was unable to decrypt your environment variables."}
		info["Environment"] = object{"Error": denial}
	}
	if v.pending {
		info["State"] = "Pending"
	}
	if v.Number == Latest {
		info["RevisionId"], info["LastUpdateStatus"] = c.revision, c.status
		if c.status == "Failed" {
			info["LastUpdateStatusReasonCode"], info["LastUpdateStatusReason"] = "InvalidZipFileException", "The zip could not be deployed."
		}
	}
	return info
}

// location is signed only so far as the gateway needs in order to route it.
func (c call) location(v *Version) string {
	host := c.HTTP.Host
	if host == "" {
		host = c.HTTP.URL.Host
	}
	return fmt.Sprintf("http://%s/%s/%s?X-Amz-Credential=lambda/0/%s/s3/aws4_request", host, copies, url.PathEscape(v.SHA256), world.Region)
}

func (c call) writable(revision string) error {
	if c.status == "InProgress" {
		return wire.Refusal(http.StatusConflict, "ResourceConflictException",
			"The operation cannot be performed at this time. An update is in progress.")
	}
	if revision != "" && revision != c.revision {
		return stale()
	}
	return nil
}

func (c call) updateSettings(in struct{ MemorySize int }) (object, error) {
	if err := c.writable(""); err != nil {
		return nil, err
	}
	next := c.Latest
	next.MemoryMiB = in.MemorySize
	c.Update(next)
	return c.describe(&c.Latest), nil
}

func (c call) updateCode(in struct{ S3Bucket, S3Key, RevisionID, SourceKMSKeyArn string }) (object, error) {
	source := c.s.s3.Get(in.S3Bucket, in.S3Key)
	if err := c.writable(in.RevisionID); err != nil {
		return nil, err
	}
	if source == nil || c.Image {
		return nil, invalid("Error occurred while GetObject. S3 Error Code: NoSuchKey.")
	}
	next, err := c.s.take(source.Content)
	if err != nil {
		return nil, err
	}
	next.MemoryMiB, next.Role, next.SourceKey = c.Latest.MemoryMiB, c.Latest.Role, in.SourceKMSKeyArn
	c.Update(next)
	return c.describe(&c.Latest), nil
}

func (c call) publish(in struct{ CodeSha256, RevisionID string }) (object, error) {
	if err := c.writable(in.RevisionID); err != nil {
		return nil, err
	}
	if in.CodeSha256 != "" && in.CodeSha256 != c.Latest.SHA256 {
		return nil, invalid("CodeSHA256 (%s) is different from current CodeSHA256 in $LATEST", in.CodeSha256)
	}
	return c.describe(c.Publish()), nil
}

func (c call) listVersions() object {
	all := []object{c.describe(&c.Latest)}
	for _, v := range c.Versions {
		if v != nil {
			all = append(all, c.describe(v))
		}
	}
	return object{"Versions": all}
}

type routing struct{ AdditionalVersionWeights map[string]float64 }

func (c call) describeAlias() object {
	a := c.Aliases[c.alias]
	info := object{"Name": c.alias, "FunctionVersion": a.Version, "RevisionId": a.revision}
	if len(a.Weights) > 0 {
		info["RoutingConfig"] = routing{a.Weights}
	}
	return info
}

type aliasInput struct {
	FunctionVersion, RevisionID string
	RoutingConfig               *routing
}

func (c call) updateAlias(in aliasInput) (object, error) {
	before, target := c.Aliases[c.alias], c.Resolve(in.FunctionVersion)
	switch {
	case in.RevisionID != "" && in.RevisionID != before.revision:
		return nil, stale()
	case target == nil:
		return nil, wire.Refusal(http.StatusNotFound, "ResourceNotFoundException", "Function not found: "+c.Name+":"+in.FunctionVersion)
	case target.pending:
		return nil, wire.Refusal(http.StatusConflict, "ResourceConflictException", "The version is Pending.")
	}
	if in.RoutingConfig != nil {
		for number := range in.RoutingConfig.AdditionalVersionWeights {
			other := c.Resolve(number)
			if other == nil || other == target || number == Latest || target.Number == Latest || other.Role != target.Role {
				return nil, invalid("An alias splits its calls only between two published versions that have one role.")
			}
		}
	}
	c.Point(c.alias, target.Number)
	if in.RoutingConfig != nil {
		c.Aliases[c.alias].Weights = in.RoutingConfig.AdditionalVersionWeights
	} else if !c.s.Switches.OmittedRoutingClears {
		c.Aliases[c.alias].Weights = before.Weights
	}
	return c.describeAlias(), nil
}

func (c call) invoke(v *Version, header http.Header) (object, error) {
	if v.State == "Inactive" {
		v.State, v.pending = "", true
		c.s.w.Work(time.Minute, func() { v.pending = false })
		return nil, wire.Refusal(http.StatusBadGateway, "ResourceNotReadyException", "The function is being restored. Try again.")
	}
	if v.pending || v.State != "" {
		return nil, wire.Refusal(http.StatusConflict, "ResourceConflictException", "The function is not Active.")
	}
	c.Invoked = append(c.Invoked, v.Number)
	header.Set("X-Amz-Executed-Version", v.Number)
	if v.flaw == FailsWhenInvoked {
		header.Set("X-Amz-Function-Error", "Unhandled")
		return object{"errorType": "Runtime.ImportModuleError", "errorMessage": "Unable to import module 'main'"}, nil
	}
	return object{"version": v.Number, "codeSha256": v.SHA256}, nil
}
