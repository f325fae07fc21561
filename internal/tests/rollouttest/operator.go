package rollouttest

import (
	"strings"
	"testing"

	"github.com/aws/aws-sdk-go-v2/aws"

	"rollcall/internal/cloud"
	"rollcall/internal/rollout"
)

// Operator runs requests in a test.
type Operator struct {
	T     *testing.T
	AWS   aws.Config
	Blank func(*rollout.Session) rollout.Work
}

// Refused is the status of a request that began nothing.
const Refused rollout.Status = ""

// Engine returns a new engine, as each command line has.
func (o Operator) Engine() *rollout.Engine { return o.engine(nil) }

func (o Operator) engine(tell func(rollout.Event)) *rollout.Engine {
	return rollout.New(rollout.Options{
		AWS: o.AWS, Table: Table, Operator: "operator", Poll: defaultPoll, SettleScale: settleScale, Tell: tell,
		Blank: func(e *rollout.Session, _ string) rollout.Work { return o.Blank(e) },
	})
}

// Run checks how a request ends, and what is said on the way.
func (o Operator) Run(request func() rollout.Request, want rollout.Status, says ...string) {
	o.T.Helper()
	var said []string
	e := o.engine(func(event rollout.Event) { said = append(said, event.Text) })
	j, err := e.Start(o.T.Context(), request())
	if j == nil {
		j = &rollout.Journal{}
	}
	said = append(append(said, j.Reason), j.Notes...)
	if err != nil {
		said = append(said, cloud.Explain(err))
	}
	all := strings.Join(said, "\n")
	if j.Status != want {
		o.T.Fatalf("it is %q, want %q:\n%s", j.Status, want, all)
	}
	for _, words := range says {
		if !strings.Contains(all, words) {
			o.T.Errorf("want %q in:\n%s", words, all)
		}
	}
}
