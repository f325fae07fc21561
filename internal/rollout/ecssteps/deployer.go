// Package ecssteps has the steps that put a task definition into service, under
// ECS's own controller or CodeDeploy's. The ECS kinds of rollout share them.
package ecssteps

import (
	"context"
	"fmt"

	"github.com/aws/aws-sdk-go-v2/aws"

	"rollcall/internal/cloud/ecscluster"
	"rollcall/internal/cloud/ecsservice"
	"rollcall/internal/cloud/ecstaskdef"
	"rollcall/internal/rollout"
)

// Deployer holds the clients for one service.
type Deployer struct {
	AWS         aws.Config
	Service     *ecsservice.Client
	Cluster     *ecscluster.Cluster
	Definitions *ecstaskdef.Client
}

// New makes no call.
func New(cfg aws.Config, name ecsservice.Name) *Deployer {
	api := ecscluster.NewAPI(cfg)
	return &Deployer{AWS: cfg, Service: ecsservice.New(api, name), Cluster: ecscluster.In(api, name.Cluster), Definitions: ecstaskdef.New(api)}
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
// family's latest revision picks it up.
func (s *Deployer) Deregister(ctx context.Context, r *rollout.Run, name string, c *Copy) error {
	source, draft, err := s.draft(ctx, c)
	if err != nil {
		return err
	}
	if landed, err := r.Landed(ctx, s.registration(name, c, source, draft)); !landed {
		return err
	}
	return s.Definitions.Deregister(ctx, c.ARN)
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
