package rolloutsim

import (
	"cmp"
	"fmt"
	"slices"

	"rollcall/internal/demo/sample"
	"rollcall/internal/rollout"
	"rollcall/internal/rollout/ecsreplace"
	"rollcall/internal/sandbox/ec2"
	"rollcall/internal/sandbox/gateway"
)

// batched is the sample's api, moved onto a new AMI a few hosts at a time.
type batched struct {
	*service
	size int
	// amis are in the order of their pushes.
	amis []version
	// outages counts those that have been judged.
	outages int
}

func newBatched(r *run) target {
	tasks := pick(r, 2, 3)
	b := &batched{size: 1 + r.rand.IntN(tasks-1), service: newService(r, true, sample.Options{
		Tasks: tasks, InstanceType: pick(r, "m5.xlarge", "t2.large"), // only the first has room for a second task
	})}
	b.byFamily, b.amis = false, []version{version(b.Service.Tasks()[0].Host.Instance.AMI)}
	r.ECS.NeverJoins = func(i *ec2.Instance) bool { return r.flawed[version(i.AMI)] }
	r.Notef("== in batches of %d", b.size)
	return b
}

func (b *batched) push(bool) version {
	ami := fmt.Sprintf("ami-%017d", len(b.amis))
	b.Template.AddVersion(ec2.Spec{AMI: ami})
	b.amis = append(b.amis, version(ami))
	return version(ami)
}

func (b *batched) release() rollout.Request {
	return ecsreplace.Request{Service: b.options.Service, BatchSize: b.size, IfNeeded: true, Timeout: timeout}
}

func (*batched) rollback() rollout.Request { return nil }

// running lists the AMI under each healthy task, the oldest first.
func (b *batched) running() (amis []version) {
	for _, t := range b.Service.Tasks() {
		if t.Healthy {
			amis = append(amis, version(t.Host.Instance.AMI))
		}
	}
	slices.SortFunc(amis, func(x, y version) int { return cmp.Compare(slices.Index(b.amis, x), slices.Index(b.amis, y)) })
	return amis
}

// serving is the oldest AMI in use. After a push between two batches, the later one has a newer.
func (b *batched) serving() version { return cmp.Or(b.running()...) }

func (b *batched) missing(v version) string {
	if running := b.running(); !slices.Equal(running, slices.Repeat([]version{v}, b.Service.Desired)) {
		return fmt.Sprintf("the tasks run on %v, and not on %s", running, v)
	}
	return ""
}

// original has every host's AMI, but not where the tasks are: ECS chooses which host a task goes back to.
func (b *batched) original() string {
	var amis []string
	for _, m := range b.Group.Members() {
		if m.Counted() {
			amis = append(amis, m.Instance.AMI)
		}
	}
	slices.Sort(amis)
	return fmt.Sprintf("%d healthy tasks, hosts of %v, min %d, max %d", len(b.running()), amis, b.Group.Min, b.Group.Max)
}

func (b *batched) untidy(disturbed bool) string {
	outages := b.Service.Outages[b.outages:]
	b.outages += len(outages)
	switch {
	case len(b.Service.MemberOf) > 0:
		return fmt.Sprintf("the service has the constraints %q", b.Service.MemberOf)
	case len(outages) > 0 && !disturbed:
		return fmt.Sprint("the service has had outages: ", outages)
	}
	return b.service.untidy(disturbed)
}

// mend also replaces an AMI whose hosts never join.
func (b *batched) mend() {
	if b.flawed[b.wanted] {
		b.want(false)
	}
	b.service.mend()
}

func (b *batched) harm(c gateway.Call) string {
	undisturbed := b.open != nil && !b.disturbed(b.open) && !b.open.surplus
	if most := b.Service.Desired + b.size; undisturbed && b.Group.Desired > most {
		return fmt.Sprintf("has raised the group to %d hosts, and a batch needs only %d", b.Group.Desired, most)
	}
	return b.service.harm(c)
}
