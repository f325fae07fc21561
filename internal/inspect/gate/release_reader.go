package gate

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"

	"rollcall/internal/cloud/awscodedeploy"
	"rollcall/internal/cloud/ec2instance"
	"rollcall/internal/fleet/roster"
	"rollcall/internal/pace"
)

// showsWithin is how long CodeDeploy may take to show a deployment that has just been created.
const showsWithin = 10 * time.Second

// releaseReader follows one deployment. Its polls back off, as a groupReader's do.
type releaseReader struct {
	aws     aws.Config
	began   time.Time
	backoff pace.Backoff

	last     Release
	nextLook time.Time
	client   *awscodedeploy.Client
	history  *awscodedeploy.History
}

func (t *releaseReader) read(ctx context.Context, members map[string][]Record, now time.Time) (*Release, error) {
	if !time.Now().Before(t.nextLook) {
		if err := t.look(ctx, members, now); err != nil {
			return nil, err
		}
		t.nextLook = time.Now().Add(t.backoff.Next())
	}
	return &t.last, nil
}

func (t *releaseReader) look(ctx context.Context, members map[string][]Record, now time.Time) (err error) {
	r := &t.last
	if t.client == nil {
		if r.Fleet.Application, r.Fleet.Group, err = awscodedeploy.GroupOf(ctx, t.aws, r.ID); err != nil {
			return err
		}
		if !r.Fleet.HasRollCall() {
			r.Unknown = time.Since(t.began) > showsWithin
			return nil
		}
		t.client = awscodedeploy.New(t.aws, r.Fleet.Application, r.Fleet.Group)
		t.history, r.Has, r.Failed = t.client.History(), map[string]string{}, map[string]roster.Failure{}
	}
	d, err := t.history.Reread(ctx, r.ID)
	if d == nil || err != nil {
		return err
	}
	if r.Status, r.Error = string(d.Status), d.Error; !d.Ended() {
		return nil
	}
	results, err := t.history.Results(ctx, r.ID)
	if err != nil {
		return err
	}
	var lacking []string
	for _, id := range slices.Sorted(maps.Keys(members)) {
		switch {
		case results.Passed[id]:
			r.Has[id] = r.ID
		case slices.Contains(results.Failed, id):
			f, err := t.history.FailureOn(ctx, r.ID, id)
			if err != nil {
				return err
			}
			r.Failed[id] = failureOf(r.ID, f)
		}
		if r.Has[id] == "" {
			lacking = append(lacking, id)
		}
	}
	if d.Succeeded() && len(lacking) > 0 {
		err = t.findLater(ctx, d, lacking, members, now)
	}
	r.Ended, r.Succeeded = err == nil, d.Succeeded()
	return err
}

// findLater looks for the members that got the revision otherwise, as those launched during or after the release do.
func (t *releaseReader) findLater(
	ctx context.Context, d *awscodedeploy.Deployment, ids []string, members map[string][]Record, now time.Time,
) error {
	if err := t.history.Refresh(ctx, now); err != nil {
		return err
	}
	machines, err := ec2instance.New(t.aws).Describe(ctx, ids)
	if err != nil {
		return err
	}
	// The group itself can be slow to show its new revision.
	wanted := awscodedeploy.Group{Revision: d.Revision}
	if last := t.history.LastRelease(); last != nil && last.Created.After(d.Created) {
		wanted.Revision = last.Revision
	}
	t.history.RenewBudget()
	for _, id := range ids {
		subject := awscodedeploy.SubjectOf(id, machines[id])
		for _, record := range members[id] {
			subject.Hints = append(subject.Hints, record.Node.Hints()...)
		}
		evidence, err := t.history.Examine(ctx, wanted, subject)
		if err != nil {
			return err
		}
		if evidence.Current {
			t.last.Has[id] = evidence.Deployment
		}
	}
	return nil
}
