package gate

import (
	"context"

	"github.com/aws/aws-sdk-go-v2/aws"

	"rollcall/internal/cloud/awscodedeploy"
	"rollcall/internal/fleet/roster"
	"rollcall/internal/fleet/store"
)

// Misconfigured is a member that the gate refuses for lack of a revision, while its daemon names no deployment group.
type Misconfigured struct {
	ID string
	// Fleet is the deployment group whose revision it lacks.
	Fleet roster.Fleet
	roster.NodeStatus
}

// SettingsCheck gives other commands the gate's judgement of daemons with empty settings.
// It searches CodeDeploy at most once, however many groups it is asked about.
type SettingsCheck struct {
	gate    Gate
	catalog *awscodedeploy.Catalog
}

// NewSettingsCheck makes no call.
func NewSettingsCheck(cfg aws.Config, table *store.Table) *SettingsCheck {
	return &SettingsCheck{gate: Gate{AWS: cfg, Table: table}, catalog: awscodedeploy.NewCatalog(cfg)}
}

// Misconfigured makes one look at an Auto Scaling group, as a wait does.
func (c *SettingsCheck) Misconfigured(ctx context.Context, scalingGroup string) ([]Misconfigured, error) {
	r := Request{ScalingGroup: scalingGroup}
	o, err := c.gate.newObserver(r, c.catalog).observe(ctx, r, true)
	if err != nil || o.Group == nil {
		return nil, err
	}
	return o.misconfigured(r), nil
}

// Hidden counts the applications and deployment groups that IAM kept from the search.
func (c *SettingsCheck) Hidden() int { return c.catalog.Hidden() }

func (o Observed) misconfigured(r Request) (found []Misconfigured) {
	for _, m := range o.Group.Live() {
		records := o.Records[m.ID]
		own := records[len(records)-1]
		if !records[0].NotInSettings || own.Fleet.HasRollCall() || own.Node.Silent(o.Now) {
			continue
		}
		if j := o.judge(r, m); !j.passes && j.fleet.HasRollCall() {
			found = append(found, Misconfigured{ID: m.ID, Fleet: j.fleet, NodeStatus: j.NodeStatus})
		}
	}
	return found
}
