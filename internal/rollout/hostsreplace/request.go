// Package hostsreplace puts every host of an Auto Scaling group on a version of its launch template,
// and goes back from one: `rollcall hosts replace` and `rollcall hosts rollback`.
//
// Each batch of new hosts must prove itself before as many old ones go. The group's template version
// is rollcall's to set, since only then can an undo keep a scale-out from launching a bad AMI.
package hostsreplace

import (
	"cmp"
	"errors"
	"regexp"
	"slices"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/ecs"
	elb "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancingv2"

	"rollcall/internal/cloud"
	"rollcall/internal/cloud/asg"
	"rollcall/internal/cloud/ec2instance"
	"rollcall/internal/cloud/ecscluster"
	"rollcall/internal/fleet/roster"
	"rollcall/internal/rollout"
	"rollcall/internal/rollout/journal"
	"rollcall/internal/usage"
)

// The kinds, as the journal names them.
const (
	ReplaceKind  = "hosts-replace"
	RollbackKind = "hosts-rollback"
)

// ErrUnknown means that the group does not exist.
var ErrUnknown = errors.New("there is no Auto Scaling group")

// Options is what both requests are given.
type Options struct {
	Group string
	// BatchSize is how many hosts are replaced at a time. Zero means a fifth of the group, or as many as its maximum has room for.
	BatchSize int
	// RaiseMax allows the group's maximum to be raised during the rollout.
	RaiseMax bool
	// AllowOutage names the ECS services that may be down while they move.
	AllowOutage []string
	// Timeout bounds each wait. Zero means rollout.DefaultTimeout.
	Timeout time.Duration
}

// Replace asks for every host to be of a version, and for the group to launch that.
type Replace struct {
	Options
	// Version is a number, $Latest or $Default. With "" it is the one that the group names.
	Version string
}

// Rollback asks for the version before the last.
type Rollback struct{ Options }

var (
	groupForm   = regexp.MustCompile(`^[ -9;-~]{1,255}$`)
	versionForm = regexp.MustCompile(`^(|[1-9]\d{0,9}|\$Latest|\$Default)$`)
)

func (o Options) check(plan func(survey) rollout.Planner) (c rollout.Checked, err error) {
	switch err := usage.Require(usage.ScalingGroup.Is(o.Group)); {
	case err != nil:
		return c, err
	case !groupForm.MatchString(o.Group):
		return c, usage.Errorf("%s must be a name of up to 255 ASCII characters, with no colon, and not an ARN", usage.ScalingGroup)
	case o.BatchSize < 0:
		return c, usage.Errorf("%s must be 1 or more", usage.BatchSize)
	}
	services := o.AllowOutage
	o.AllowOutage = nil
	for _, service := range services {
		o.AllowOutage = append(o.AllowOutage, cloud.LastPart(service))
	}
	o.Timeout, err = rollout.CheckTimeout(o.Timeout)
	c.Target, c.Timeout = journal.HostsTarget(o.Group), o.Timeout
	c.Planner = func(s *rollout.Session) rollout.Planner { return plan(survey{Options: o, clients: newClients(s)}) }
	return c, err
}

// Check implements rollout.Request.
func (r Replace) Check() (rollout.Checked, error) {
	c, err := r.check(func(s survey) rollout.Planner { return &replacePlanner{s, r.Version} })
	if err == nil && !versionForm.MatchString(r.Version) {
		err = usage.Errorf("%s must be a number, $Latest or $Default, and not %.40q", usage.TemplateVersion, r.Version)
	}
	return c, err
}

// Check implements rollout.Request.
func (r Rollback) Check() (rollout.Checked, error) {
	c, err := r.check(func(s survey) rollout.Planner { return &rollbackPlanner{s} })
	c.Once, c.Rollback = true, &rollout.Rollback{}
	return c, err
}

func (o Options) intent(kind, version string) journal.Intent {
	intent := journal.Intent{Kind: kind, Resources: []journal.Resource{journal.ScalingGroup(o.Group)}}
	if version != "" {
		intent.Arguments = usage.TemplateVersion.String() + " " + version
	}
	return intent
}

// Amend implements rollout.Amending, so that a pause's advice works when the command is run again with another flag.
func (o Options) Amend(unfinished rollout.Work) {
	w, ours := unfinished.(*work)
	if !ours {
		return
	}
	w.Size, w.RaiseMax = cmp.Or(o.BatchSize, w.Size), w.RaiseMax || o.RaiseMax
	w.Batch.AllowOutage = slices.Compact(slices.Sorted(slices.Values(slices.Concat(w.Batch.AllowOutage, o.AllowOutage))))
	longer := max(o.Timeout-w.Timeout, 0)
	w.Timeout, w.DrainLimit, w.Batch.Timeout = w.Timeout+longer, w.DrainLimit+longer, w.Batch.Timeout+longer
}

// clients are made once, so that each keeps its connections and its retry quota.
type clients struct {
	session *rollout.Session
	asg     *asg.Client
	ec2     *ec2instance.Client
	ecs     *ecs.Client
	elb     *elb.Client
	// amis and fleets have what was learnt of each instance, which does not change.
	amis   map[string]string
	fleets map[string]roster.Fleet
}

func newClients(s *rollout.Session) clients {
	cfg := s.AWS()
	return clients{
		session: s, asg: asg.New(cfg), ec2: ec2instance.New(cfg), ecs: ecscluster.NewAPI(cfg), elb: elb.NewFromConfig(cfg),
		amis: map[string]string{}, fleets: map[string]roster.Fleet{},
	}
}
