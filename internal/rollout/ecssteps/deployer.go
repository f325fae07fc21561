// Package ecssteps is what the ECS kinds of rollout share: the steps that put a task definition
// into service, under ECS's own controller or CodeDeploy's, and the one comparison.
package ecssteps

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/aws/aws-sdk-go-v2/aws"

	"rollcall/internal/cloud"
	"rollcall/internal/cloud/ecscluster"
	"rollcall/internal/cloud/ecsservice"
	"rollcall/internal/cloud/ecstaskdef"
	"rollcall/internal/rollout"
	"rollcall/internal/rollout/record"
)

// Deployer holds the clients for one service.
type Deployer struct {
	Session     *rollout.Session
	AWS         aws.Config
	Service     *ecsservice.Client
	Cluster     *ecscluster.Cluster
	Definitions *ecstaskdef.Client
}

// New makes no call.
func New(s *rollout.Session, name ecsservice.Name) *Deployer {
	api := ecscluster.NewAPI(s.AWS())
	return &Deployer{s, s.AWS(), ecsservice.New(api, name), ecscluster.In(api, name.Cluster), ecstaskdef.New(api)}
}

// Copy is a revision that a rollout registers. Only the recipe is stored, since a
// definition's environment may hold secrets, and its source never changes.
type Copy struct {
	Source string          `json:"source"`
	Edit   ecstaskdef.Edit `json:"edit"`
	// After is the family's latest revision before the copy was sent.
	After int32  `json:"after,omitempty"`
	ARN   string `json:"arn,omitempty"`
}

// Copier is the Work of a rollout that may register copies.
type Copier interface {
	// Copies has nil for one that it does not need.
	Copies() []*Copy
}

// withUnfinished adds the copies that an unfinished rollout has registered, even if it never learnt their ARNs.
func (s *Deployer) withUnfinished(ctx context.Context, known record.Copies) (record.Copies, error) {
	work, err := s.Session.UnfinishedWork(ctx)
	copier, unfinished := work.(Copier)
	if err != nil || !unfinished {
		return known, err
	}
	for _, c := range copier.Copies() {
		if c == nil || c.After == 0 { // it was never sent
			continue
		}
		if err := s.learnARN(ctx, c); err != nil {
			return nil, err
		}
		known = known.With(c.ARN)
	}
	return known, nil
}

func (s *Deployer) learnARN(ctx context.Context, c *Copy) error {
	if c.ARN != "" {
		return nil
	}
	source, draft, err := s.draft(ctx, c)
	if err == nil {
		_, err = s.registration("", c, source, draft).Find(ctx)
	}
	return err
}

// Leftover is what a rollout leaves of the copy, if it is closed before the copy serves.
func (c *Copy) Leftover() string {
	return "the unused revision " + cloud.LastPart(cmp.Or(c.ARN, "that copies "+cloud.LastPart(c.Source))) + " may be the family's latest"
}

// Register makes the copy, once, and checks that it is faithful.
func (s *Deployer) Register(ctx context.Context, r *rollout.Run, name string, c *Copy) error {
	source, draft, err := s.draft(ctx, c)
	if err != nil {
		return err
	}
	if c.After == 0 {
		if c.After, err = s.Definitions.Latest(ctx, aws.ToString(source.Family)); err != nil {
			return err
		}
		c.After = max(c.After, source.Revision)
	}
	if err := r.Once(ctx, s.registration(name, c, source, draft)); err != nil {
		return err
	}
	registered, err := s.Definitions.Get(ctx, c.ARN)
	if err != nil {
		return err
	}
	if !draft.Matches(registered) {
		return fmt.Errorf("ECS registered %s, but it is not a faithful copy of %s", registered.Name(), source.Name())
	}
	r.Record("registered %s from %s", registered.Name(), source.Name())
	return nil
}

// Deregister withdraws the copy if it was made, so that nothing that follows the
// family's latest revision picks it up. It leaves a copy that the service runs.
func (s *Deployer) Deregister(ctx context.Context, r *rollout.Run, name string, c *Copy) error {
	source, draft, err := s.draft(ctx, c)
	if err != nil {
		return err
	}
	if landed, err := r.Landed(ctx, s.registration(name, c, source, draft)); !landed {
		return err
	}
	withdrawn := false
	return r.Wait(ctx, "deregister", 0, func(ctx context.Context) (rollout.Move, error) {
		service, err := s.Service.Get(ctx)
		switch {
		case withdrawn:
			return rollout.Move{}, nil
		case err != nil && !errors.Is(err, ecsservice.ErrUnknown):
			return rollout.Move{}, err
		case service.Primary().Definition == c.ARN: // someone else, such as an apply, has deployed it
			return rollout.Move{Confirm: rollout.StaleFor}, nil
		}
		return rollout.Move{Says: "deregistering " + cloud.LastPart(c.ARN), Write: func(ctx context.Context) error {
			err := s.Definitions.Deregister(ctx, c.ARN)
			withdrawn = err == nil
			return err
		}}, nil
	})
}

func (s *Deployer) draft(ctx context.Context, c *Copy) (ecstaskdef.Definition, ecstaskdef.Draft, error) {
	source, err := s.Definitions.Get(ctx, c.Source)
	if err != nil {
		return source, ecstaskdef.Draft{}, err
	}
	draft, err := source.Edited(c.Edit)
	return source, draft, err
}

func (s *Deployer) registration(name string, c *Copy, source ecstaskdef.Definition, draft ecstaskdef.Draft) rollout.Call {
	return rollout.Call{
		Name: "register " + name,
		Find: func(ctx context.Context) (found bool, err error) {
			if c.ARN == "" {
				c.ARN, err = s.Definitions.Find(ctx, aws.ToString(source.Family), c.After, draft)
			}
			return c.ARN != "", err
		},
		Send: func(ctx context.Context) (err error) {
			c.ARN, err = s.Definitions.Register(ctx, draft)
			return err
		},
	}
}
