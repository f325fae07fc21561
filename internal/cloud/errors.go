// Package cloud holds what both programs know about AWS in general: what its
// errors mean, and how to make a call that must not be repeated. Its
// subpackages know one subject each.
package cloud

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws/ratelimit"
	"github.com/aws/aws-sdk-go-v2/aws/retry"
	"github.com/aws/smithy-go"
	smithyhttp "github.com/aws/smithy-go/transport/http"

	"rollcall/internal/text"
)

// Outcome is how a call ended, as far as the caller can know.
type Outcome string

// The outcomes. They are also values of a metric label.
const (
	OK        Outcome = "ok"
	Throttled Outcome = "throttled" // no effect; try again later
	Denied    Outcome = "denied"    // no effect; IAM or the credentials said no
	Refused   Outcome = "refused"   // no effect; the service said no
	Unknown   Outcome = "unknown"   // a 5xx, a time-out or no reply: it may have taken effect, or may yet
)

// Classify sorts an SDK error, however it is wrapped.
func Classify(err error) Outcome {
	if err == nil {
		return OK
	}
	code := Code(err)
	if _, throttled := retry.DefaultThrottleErrorCodes[code]; throttled {
		return Throttled
	}
	var reply interface{ HTTPStatusCode() int }
	switch {
	case code == "" || !errors.As(err, &reply) || reply.HTTPStatusCode() >= http.StatusInternalServerError:
		return Unknown
	case forbidden(code), reply.HTTPStatusCode() == http.StatusForbidden, reply.HTTPStatusCode() == http.StatusUnauthorized:
		return Denied
	default:
		return Refused
	}
}

// Transient reports whether err is an AWS call's, and may pass by itself.
func Transient(err error) bool {
	if is[passing](err) {
		return true
	}
	outcome := Classify(err)
	return is[*smithy.OperationError](err) && !Local(err) && !errors.Is(err, context.Canceled) && (outcome == Throttled || outcome == Unknown)
}

// Passing marks an error from outside the SDK as Transient.
func Passing(err error) error { return passing{err} }

type passing struct{ error }

func (e passing) Unwrap() error { return e.error }

// Local reports whether a call failed on this machine, before anything was sent.
func Local(err error) bool {
	sent := is[*smithyhttp.RequestSendError](err) || is[*smithyhttp.ResponseError](err) || Code(err) != ""
	cutShort := errors.Is(err, context.DeadlineExceeded) || errors.Is(err, context.Canceled) || is[ratelimit.QuotaExceededError](err)
	return err != nil && !sent && !cutShort
}

func is[E error](err error) bool {
	_, found := errors.AsType[E](err)
	return found
}

// IsRead reports whether an IAM action changes nothing.
func IsRead(action string) bool {
	_, operation, _ := strings.Cut(action, ":")
	return slices.ContainsFunc([]string{"Describe", "List", "Get", "BatchGet", "Head"}, func(verb string) bool {
		return strings.HasPrefix(operation, verb)
	})
}

func forbidden(code string) bool {
	return strings.HasPrefix(code, "AccessDenied") || code == "UnauthorizedOperation" || code == "Forbidden"
}

// Code returns the service's error code, or "" if the service gave none.
func Code(err error) string {
	if api, ok := errors.AsType[smithy.APIError](err); ok {
		return api.ErrorCode()
	}
	return ""
}

// Is reports whether the service refused with one of these codes.
func Is(err error, codes ...string) bool { return slices.Contains(codes, Code(err)) }

// Action is the IAM name of an operation, given the SDK's id for its service.
func Action(serviceID, operation string) string {
	prefix := strings.ToLower(strings.ReplaceAll(serviceID, " ", ""))
	switch action := strings.TrimSuffix(prefix, "v2") + ":" + operation; action {
	case "lambda:Invoke":
		return "lambda:InvokeFunction"
	case "cloudwatchlogs:GetLogEvents":
		return "logs:GetLogEvents"
	case "s3:HeadObject":
		return "s3:GetObject"
	default:
		return action
	}
}

// A call can need more than its own action, and then AWS says which.
var namedAction = regexp.MustCompile(`to perform:? ([a-z0-9-]+:[A-Za-z]+)`)

// Explain words an error for an operator, on one printable line. It drops the
// SDK's framing, and for a denial names the IAM action to grant.
func Explain(err error) string {
	call, ok := errors.AsType[*smithy.OperationError](err)
	if !ok {
		return text.Line(err.Error())
	}
	action := Action(call.ServiceID, call.OperationName)
	var words string
	switch api, answered := errors.AsType[smithy.APIError](call); {
	case is[credentialsError](call):
		cause, _ := errors.AsType[credentialsError](call)
		words = "no AWS credentials: " + Explain(cause.error)
	case !answered:
		words = fmt.Sprintf("%s: %v", action, innermost(call))
	case forbidden(api.ErrorCode()):
		if named := namedAction.FindStringSubmatch(api.ErrorMessage()); named != nil {
			action = named[1]
		}
		advice := "allow the IAM action " + action
		if strings.Contains(api.ErrorMessage(), "explicit deny") {
			advice = "a policy denies " + action + " explicitly, which no grant overrides: meet its conditions, or ask whoever keeps it"
		}
		words = fmt.Sprintf("access denied: %s (%s)", advice, api.ErrorMessage())
	case BadCredentials(call):
		words = fmt.Sprintf("the AWS credentials have expired or are not valid (%s: %s)", api.ErrorCode(), api.ErrorMessage())
	default:
		words = fmt.Sprintf("%s: %s: %s", action, api.ErrorCode(), api.ErrorMessage())
	}
	return text.Line(strings.Replace(err.Error(), call.Error(), words, 1))
}

// innermost strips the retry and transport wrappers, whose attempt counts and
// request ids make the same failure read differently each time.
func innermost(call *smithy.OperationError) error {
	if send, ok := errors.AsType[interface {
		error
		ConnectionError() bool
		Unwrap() error
	}](call); ok {
		return send.Unwrap()
	}
	return call.Err
}
