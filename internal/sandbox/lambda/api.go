package lambda

import (
	"cmp"
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"regexp"
	"strings"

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
	path = regexp.MustCompile(`^/20\d\d-\d\d-\d\d/functions/([^/]+)(/[a-z-]+)?(?:/([^/]+))?$`)

	operations = map[string]string{
		"GET ": "GetFunction", "GET /configuration": "GetFunctionConfiguration", "PUT /configuration": "UpdateFunctionConfiguration",
		"PUT /code": "UpdateFunctionCode", "POST /versions": "PublishVersion", "GET /versions": "ListVersionsByFunction",
		"GET /aliases/": "GetAlias", "PUT /aliases/": "UpdateAlias", "GET /aliases": "ListAliases", "POST /invocations": "InvokeFunction",
		"DELETE ": "DeleteFunction", "GET /provisioned-concurrency": "GetProvisionedConcurrencyConfig",
	}
)

const executionsPath = "/2025-12-01/durable-executions/"

// Operation implements wire.Service.
func (*Service) Operation(r *wire.Request) string {
	if strings.HasPrefix(r.HTTP.URL.Path, executionsPath) && r.HTTP.Method == http.MethodGet {
		return "GetDurableExecution"
	}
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
	reply := wire.Response{Status: http.StatusOK, Header: http.Header{"Content-Type": {"application/json"}}}
	out, err := s.perform(operation, r, &reply)
	if err == nil && out != nil {
		reply.Body, err = json.Marshal(out)
	}
	return reply, err
}

func notFound(what string) error {
	return wire.Refusal(http.StatusNotFound, "ResourceNotFoundException", "Function not found: "+what)
}

func conflict(why string) error {
	return wire.Refusal(http.StatusConflict, "ResourceConflictException", why)
}

func (s *Service) perform(operation string, r *wire.Request, reply *wire.Response) (any, error) {
	if operation == "GetDurableExecution" {
		return s.describeExecution(strings.TrimPrefix(r.HTTP.URL.Path, executionsPath))
	}
	m := path.FindStringSubmatch(r.HTTP.URL.Path)
	c := call{r, s.functions[strings.TrimPrefix(m[1], world.ARN("lambda", "function:"))], m[3]}
	qualifier := r.HTTP.URL.Query().Get("Qualifier")
	if c.Function == nil || c.Resolve(qualifier) == nil || c.alias != "" && c.Aliases[c.alias] == nil {
		return nil, notFound(m[1])
	}
	switch v := c.Resolve(qualifier); operation {
	case "GetFunction":
		return object{"Configuration": c.describe(v), "Code": c.describeCode(v)}, nil
	case "GetFunctionConfiguration":
		return c.describe(v), nil
	case "UpdateFunctionConfiguration":
		return wire.Op(c.updateSettings)(r)
	case "UpdateFunctionCode":
		return wire.Op(c.updateCode)(r)
	case "PublishVersion":
		return wire.Op(c.publish)(r)
	case "ListVersionsByFunction":
		return c.listVersions(), nil
	case "DeleteFunction":
		reply.Status = http.StatusNoContent
		return nil, c.deleteVersion(qualifier)
	case "GetAlias":
		return c.describeAlias(c.alias), nil
	case "ListAliases":
		return c.listAliases(), nil
	case "UpdateAlias":
		return wire.Op(c.updateAlias)(r)
	case "GetProvisionedConcurrencyConfig":
		return c.describeProvisioning(qualifier)
	default:
		return c.invoke(qualifier, reply)
	}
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
		"Timeout": 30, "Description": v.Description, "Architectures": []string{"x86_64"},
		"Environment": object{"Variables": object{"STAGE": "prod"}}, "EphemeralStorage": object{"Size": 512},
		"TracingConfig": object{"Mode": "PassThrough"}, "SnapStart": object{"ApplyOn": "None", "OptimizationStatus": "Off"},
		"LoggingConfig":        object{"LogFormat": "Text", "LogGroup": "/aws/lambda/" + c.Name},
		"RuntimeVersionConfig": object{"RuntimeVersionArn": "arn:aws:lambda:" + world.Region + "::runtime:" + v.Number},
	}
	c.describeKind(v, info)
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

func (c call) describeKind(v *Version, info object) {
	if v.Image != "" {
		info["PackageType"] = "Image"
		delete(info, "Runtime")
		delete(info, "Handler")
	}
	if v.Arm {
		info["Architectures"] = []string{"arm64"}
	}
	if c.Durable {
		info["DurableConfig"] = object{"ExecutionTimeout": 86400}
	}
	if c.Tenanted {
		info["TenancyConfig"] = object{"TenantIsolationMode": "PER_TENANT"}
	}
	if c.Managed {
		provider := object{"CapacityProviderArn": world.ARN("lambda", "capacity-provider:hosts")}
		info["CapacityProviderConfig"] = object{"LambdaManagedInstancesCapacityProviderConfig": provider}
	}
	if c.Managed && v.Number == Latest {
		info["State"] = "ActiveNonInvocable"
	}
}

func (c call) describeCode(v *Version) object {
	code := object{"RepositoryType": "S3"}
	switch {
	case v.Image != "":
		repository := v.Image[:strings.IndexAny(v.Image+":", ":@")]
		return object{"RepositoryType": "ECR", "ImageUri": v.Image, "ResolvedImageUri": repository + "@sha256:" + v.SHA256}
	case v.Reference != Reference{}:
		code["ResolvedS3Object"] = v.Reference
	default:
		code["Location"] = c.location(v)
	}
	if v.SourceKey != "" {
		code["SourceKMSKeyArn"] = v.SourceKey
	}
	return code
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
		return conflict("The operation cannot be performed at this time. An update is in progress.")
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

type codeInput struct {
	Reference
	S3ObjectStorageMode, ImageURI, RevisionID, SourceKMSKeyArn string
}

func (c call) updateCode(in codeInput) (object, error) {
	if err := cmp.Or(c.writable(in.RevisionID), c.hasRoom()); err != nil {
		return nil, err
	}
	next, err := c.fetch(in)
	if err != nil {
		return nil, err
	}
	next.MemoryMiB, next.Role, next.Arm, next.SourceKey = c.Latest.MemoryMiB, c.Latest.Role, c.Latest.Arm, in.SourceKMSKeyArn
	c.Update(next)
	return c.describe(&c.Latest), nil
}

func (c call) fetch(in codeInput) (Version, error) {
	source, byReference := c.s.s3.Get(in.S3Bucket, in.S3Key), in.S3ObjectStorageMode == "REFERENCE"
	switch {
	case (in.ImageURI == "") != (c.Latest.Image == ""):
		return Version{}, invalid("The code does not match the function's package type.")
	case in.ImageURI != "":
		return c.s.pull(in.ImageURI)
	case source == nil:
		return Version{}, invalid("Error occurred while GetObject. S3 Error Code: NoSuchKey.")
	case byReference && in.S3ObjectVersion == "":
		return Version{}, invalid("Code that is stored by reference needs a versioned bucket.")
	}
	next, err := c.s.take(source.Content)
	if byReference {
		next.Reference = in.Reference
	}
	return next, err
}
