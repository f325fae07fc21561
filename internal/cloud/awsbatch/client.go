// Package awsbatch is AWS Batch: compute environments, job queues and jobs.
package awsbatch

import (
	"errors"
	"regexp"
	"slices"
	"strings"

	"rollcall/internal/cloud"
	"rollcall/internal/usage"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/batch"
	"github.com/aws/aws-sdk-go-v2/service/batch/types"
)

// Client calls Batch.
type Client struct{ api *batch.Client }

// New makes no call.
func New(cfg aws.Config) *Client { return &Client{batch.NewFromConfig(cfg)} }

// State is what the owner wants of an environment or a queue.
type State string

// The states.
const (
	Enabled  State = "ENABLED"
	Disabled State = "DISABLED"
)

// Status is what Batch has made of an environment or a queue.
type Status string

// The statuses that rollcall tells apart.
const (
	Valid    Status = "VALID"
	Invalid  Status = "INVALID"
	Updating Status = "UPDATING"
	deleted  Status = "DELETED"
)

// Settled reports whether no change is under way.
func (s Status) Settled() bool { return s == Valid || s == Invalid }

// Busy reports whether Batch refused a write only because an earlier one has
// not finished. It has one code for all refusals, so the text must tell.
func Busy(err error) bool {
	refusal, ok := errors.AsType[*types.ClientException](err)
	return ok && slices.ContainsFunc([]string{
		"is being modified", "existing JobQueue relationship", "already exists",
	}, func(words string) bool {
		return strings.Contains(refusal.ErrorMessage(), words)
	})
}

var nameForm = regexp.MustCompile(`^(?:arn:[\w-]+:batch:[\w-]+:\d{12}:([a-z-]+/))?([\w-]{1,128})$`)

// Name returns an environment's name, given that or its ARN.
func Name(written string) (string, error) {
	return NameOf(cloud.ComputeEnvironment, usage.Environment, written)
}

// NameOf is Name for a queue too.
func NameOf(kind cloud.ResourceKind, flag usage.Flag, written string) (string, error) {
	if match := nameForm.FindStringSubmatch(written); match != nil && strings.HasSuffix(string(kind), match[1]) {
		return match[2], nil
	}
	noun := strings.NewReplacer("batch:", "", "-", " ", "/", "").Replace(string(kind))
	return "", usage.Errorf("%s: %q is not the name or ARN of a %s", flag, written, noun)
}
