package acceptance

import (
	"context"
	"fmt"
	"strings"
	"time"

	"rollcall/internal/tests/acceptance/owned"
	"rollcall/internal/tests/acceptance/wait"
)

// story is one example's first apply, and what a team does with it next.
type story struct {
	example string
	grants  grants
	steps   func(*telling) []step
}

// grants are the kinds of policy that docs/iam.md asks for, and the flags of `rollcall iam-policy`. BUCKET stands for the bucket.
type grants struct {
	kinds []string
	flags string
}

func (s story) role() string { return owned.Prefix + "rollout-" + s.example }

type step struct {
	name string
	do   func(context.Context) error
}

// telling is a story under way.
type telling struct {
	*workspace
	role string
}

// tell ends a story at its first failure, and leaves what it has made to the clean-up.
func (r *run) tell(ctx context.Context, s story) {
	t := &telling{role: s.role()}
	opened := r.step(ctx, s.example, "initialise the example", func(ctx context.Context) (err error) {
		t.workspace, err = r.open(ctx, modules+"/examples/"+s.example, t.role)
		return err
	})
	if !opened {
		return
	}
	destroy := step{"destroy", func(ctx context.Context) error {
		_, err := t.terraform(ctx, "destroy", "-auto-approve")
		return err
	}}
	for _, next := range append(s.steps(t), destroy) {
		if !r.step(ctx, s.example, next.name, next.do) {
			return
		}
	}
}

// rollcall runs the CLI as the story's role.
func (t *telling) rollcall(ctx context.Context, args string) error {
	c, err := t.as(t.role).Credentials.Retrieve(ctx)
	if err != nil {
		return err
	}
	asRole := []string{
		"AWS_ACCESS_KEY_ID=" + c.AccessKeyID, "AWS_SECRET_ACCESS_KEY=" + c.SecretAccessKey, "AWS_SESSION_TOKEN=" + c.SessionToken,
	}
	_, err = t.execute(ctx, ".", asRole, append([]string{t.path("rollcall")}, strings.Fields(args)...)...)
	return err
}

// A view asks AWS, and not rollcall, what serves. It returns "" while that is not one thing.
type view func(context.Context) (string, error)

// serves follows an action that may have failed. It waits until a view shows what is wanted, and returns that.
func (t *telling) serves(ctx context.Context, action error, look view, wanted string, is func(string) bool) (seen string, _ error) {
	if action != nil {
		return "", action
	}
	const catchesUp = 5 * time.Minute // reads lag, and what was replaced takes a while to go
	err := wait.For(ctx, wanted, t.poll(), catchesUp, func() (_ bool, err error) {
		seen, err = look(ctx)
		return seen != "" && is(seen), err
	})
	if err != nil {
		return "", fmt.Errorf("%w; AWS shows %q", err, seen)
	}
	return seen, nil
}

func (t *telling) servesOtherThan(ctx context.Context, action error, look view, before string) (string, error) {
	wanted := fmt.Sprintf("something other than %q to serve", before)
	return t.serves(ctx, action, look, wanted, func(seen string) bool { return seen != before })
}

func (t *telling) servesExactly(ctx context.Context, action error, look view, want string) error {
	_, err := t.serves(ctx, action, look, want+" to serve", func(seen string) bool { return seen == want })
	return err
}
