package cloud

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"testing"
	"testing/synctest"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws/retry"
	"github.com/aws/aws-sdk-go-v2/service/codedeploy"
	"github.com/aws/smithy-go"
	smithyhttp "github.com/aws/smithy-go/transport/http"

	"rollcall/internal/sandbox"
	"rollcall/internal/sandbox/gateway"
)

func reply(service, operation string, status int, code, message string) error {
	return &smithy.OperationError{ServiceID: service, OperationName: operation, Err: &retry.MaxAttemptsError{Attempt: 3, Err: &smithyhttp.ResponseError{
		Response: &smithyhttp.Response{Response: &http.Response{StatusCode: status}},
		Err:      &smithy.GenericAPIError{Code: code, Message: message},
	}}}
}

func TestClassifyAndExplain(t *testing.T) {
	for _, c := range []struct {
		err     error
		outcome Outcome
		words   string
	}{
		{errors.New("two\nlines"), Unknown, `two\nlines`},
		{reply("DynamoDB", "Query", 400, "AccessDeniedException", "no"), Denied, "access denied: allow the IAM action dynamodb:Query (no)"},
		{reply("Auto Scaling", "DescribeTags", 403, "AccessDenied", "no"),
			Denied, "access denied: allow the IAM action autoscaling:DescribeTags (no)"},
		{reply("EC2", "DescribeInstances", 403, "UnauthorizedOperation", "no"),
			Denied, "access denied: allow the IAM action ec2:DescribeInstances (no)"},
		{
			reply("CodeDeploy", "CreateDeployment", 400, "AccessDeniedException",
				"not authorized to perform: codedeploy:GetDeploymentConfig"), Denied,
			"access denied: allow the IAM action codedeploy:GetDeploymentConfig (not authorized to perform: codedeploy:GetDeploymentConfig)",
		},
		{reply("EC2", "DescribeTags", 401, "AuthFailure", "bad key"), Denied, "ec2:DescribeTags: AuthFailure: bad key"},
		{reply("EC2", "DescribeTags", 503, "RequestLimitExceeded", "slow"), Throttled, "ec2:DescribeTags: RequestLimitExceeded: slow"},
		{reply("Elastic Load Balancing v2", "DescribeTags", 500, "Internal", "oops"),
			Unknown, "elasticloadbalancing:DescribeTags: Internal: oops"},
		{fmt.Errorf("read: %w", reply("DynamoDB", "Query", 400, "Invalid", "\x1b[2J")), Refused, `read: dynamodb:Query: Invalid: \x1b[2J`},
	} {
		if outcome, words := Classify(c.err), Explain(c.err); outcome != c.outcome || words != c.words {
			t.Errorf("got %s, %q\nwant %s, %q", outcome, words, c.outcome, c.words)
		}
	}
	if got := Classify(nil); got != OK {
		t.Errorf("no error: got %s", got)
	}
}

func TestOutcomesThroughTheSDK(t *testing.T) {
	for _, c := range []struct {
		fault gateway.Fault
		want  Outcome
	}{
		{gateway.Fault{}, Refused}, // there is no such deployment
		{gateway.Fault{Failure: gateway.Throttle}, Throttled},
		{gateway.Fault{Failure: gateway.Deny}, Denied},
		{gateway.Fault{Failure: gateway.ErrorAfter}, Unknown},
		{gateway.Fault{Failure: gateway.HangUp}, Unknown},
		{gateway.Fault{Delay: time.Hour}, Unknown},
	} {
		synctest.Test(t, func(t *testing.T) {
			sb := sandbox.New(sandbox.Options{})
			defer sb.Close()
			sb.Inject(c.fault)
			var actions []string
			client := codedeploy.NewFromConfig(Around(WithTimeout(sb.Config(), time.Minute), "note",
				func(ctx context.Context, action string, call func(context.Context) error) error {
					actions = append(actions, action)
					return call(ctx)
				}))
			input := &codedeploy.GetDeploymentInput{DeploymentId: new("d-ABCDEFGHI")}
			_, err := client.GetDeployment(t.Context(), input)
			if got := Classify(err); got != c.want || fmt.Sprint(actions) != "[codedeploy:GetDeployment]" {
				t.Errorf("%+v: got %s (%v) from %v, want %s", c.fault, got, err, actions, c.want)
			}
			// The log tells a new problem from an old one by its words.
			if _, again := client.GetDeployment(t.Context(), input); Explain(again) != Explain(err) {
				t.Errorf("one failure reads two ways: %q and %q", Explain(err), Explain(again))
			}
		})
	}
}
