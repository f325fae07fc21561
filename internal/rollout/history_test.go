package rollout_test

import (
	"os"
	"strings"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/autoscaling"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb/types"

	"rollcall/internal/rollout/journal"
	"rollcall/internal/sandbox/gateway"
	"rollcall/internal/tests/rollouttest"
)

// put stores a journal's record by hand, with the keys spelled out.
func (a *account) put(id, format, body string) {
	cut := strings.LastIndex(id, "-")
	_, err := dynamodb.NewFromConfig(a.Config()).PutItem(a.t.Context(), &dynamodb.PutItemInput{
		TableName: aws.String(rollouttest.Table),
		Item: map[string]types.AttributeValue{
			"pk":     &types.AttributeValueMemberS{Value: "rollouts"},
			"sk":     &types.AttributeValueMemberS{Value: id[cut+1:] + "#" + id[:cut]},
			"format": &types.AttributeValueMemberN{Value: format},
			"body":   &types.AttributeValueMemberS{Value: body},
		},
	})
	must(a.t, err)
}

func TestFormat1StillResumes(t *testing.T) {
	inAccount(t, func(t *testing.T, a *account) {
		const id = "19991231-235800-0f5313"
		body, err := os.ReadFile("testdata/journal-format-1.json")
		must(t, err)
		a.put(id, "1", string(body))
		_, err = autoscaling.NewFromConfig(a.Config()).UpdateAutoScalingGroup(t.Context(), &autoscaling.UpdateAutoScalingGroupInput{
			AutoScalingGroupName: aws.String(group), MaxSize: aws.Int32(6), DesiredCapacity: aws.Int32(2),
		})
		must(t, err)

		// Its deadline, its sent call and its state must all be understood.
		a.proof = never
		j, err := a.engine("second").Resume(t.Context(), id)
		says(t, err, "still waiting")
		a.original()
		j = a.stored(j, journal.Failed)
		if took := j.Ended.Sub(j.Started); took.Round(time.Minute) != 3*time.Minute || j.Operator != "ci@runner" || j.From != "1" || len(j.Notes) != 1 || len(j.Log) != 2 {
			t.Errorf("after %s, got %+v", took, j)
		}
	})
}

func TestUnreadableJournalIsKeptAndBlocksItsTarget(t *testing.T) {
	for name, c := range map[string]struct{ format, body, says string }{
		"cut short":   {"1", `{"id":`, "is damaged"},
		"no fields":   {"1", `{}`, "is damaged"},
		"newer build": {"2", `{}`, "newer rollcall"},
	} {
		t.Run(name, func(t *testing.T) {
			inAccount(t, func(t *testing.T, a *account) {
				_, err := a.start(t.Context(), "first")
				must(t, err)
				j := a.interrupted(time.Second)
				a.put(j.ID, c.format, c.body)

				e := a.engine("second")
				_, err = e.Abort(t.Context(), j.ID)
				says(t, err, c.says)
				_, err = a.start(t.Context(), "second")
				says(t, err, c.says)
				a.sized(3, 7)
				journals, unreadable, err := e.History().List(t.Context(), group)
				if err != nil || len(journals) != 1 || len(unreadable) != 1 {
					t.Errorf("history has %v and %v: %v", journals, unreadable, err)
				}
			})
		})
	}
}

func TestShowInterrupted(t *testing.T) {
	inAccount(t, func(t *testing.T, a *account) {
		history := journal.History{Table: a.table}
		shows := func(j journal.Journal, want journal.Status) {
			t.Helper()
			if err := history.ShowInterrupted(t.Context(), &j); err != nil || j.Status != want {
				t.Errorf("shown as %s, want %s: %v", j.Status, want, err)
			}
		}
		a.proof = never
		ended := make(chan error)
		go func() {
			_, err := a.start(t.Context(), "first")
			ended <- err
		}()
		time.Sleep(time.Second)
		journals, _, err := history.List(t.Context(), group)
		must(t, err)
		running := *journals[0]
		shows(running, journal.Running)

		lift := a.Inject(gateway.Fault{Operation: "UpdateItem", Failure: gateway.Drop})
		says(t, <-ended, "interrupted")
		lift()
		shows(running, journal.Interrupted)

		_, err = a.engine("second").Abort(t.Context(), running.ID)
		must(t, err)
		shows(running, journal.Aborted)
	})
}
