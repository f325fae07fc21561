package scenario

import (
	"slices"
	"testing"
	"time"

	"rollcall/agent/config"
	"rollcall/internal/fleet/roster"
	"rollcall/internal/sandbox/autoscaling"
	"rollcall/internal/sandbox/codedeploy"
	"rollcall/internal/sandbox/ec2"
)

const (
	create = "codedeploy:CreateDeployment"
	stop   = "codedeploy:StopDeployment"
)

// shop is a scene with the deployment group shop/web.
type shop struct {
	*scene
	web *codedeploy.Group
}

var (
	webTag   = map[string]string{"app": "web"}
	byWebTag = []codedeploy.TagFilter{{Key: "app", Value: "web"}}
)

// flag is a daemon setting for a story.
type flag func(*config.Config)

func inBatches(c *config.Config)    { c.CodeDeploy.Parallel = false }
func leaveStalled(c *config.Config) { c.CodeDeploy.StopStalled = false }

// playShop starts with a group whose revision is v1, released a day ago.
func playShop(t *testing.T, spec codedeploy.GroupSpec, story func(shop), flags ...flag) {
	playNewShop(t, spec, func(s shop) {
		s.Do(func() { s.web.SeedRelease("v1", 24*time.Hour) })
		story(s)
	}, flags...)
}

func playNewShop(t *testing.T, spec codedeploy.GroupSpec, story func(shop), flags ...flag) {
	settings := config.Default()
	settings.CodeDeploy.Application, settings.CodeDeploy.Group = "shop", "web"
	for _, set := range flags {
		set(&settings)
	}
	play(t, settings, func(s *scene) {
		spec.Application, spec.Name = "shop", "web"
		story(shop{s, read(s, func() *codedeploy.Group { return s.CodeDeploy.CreateGroup(spec) })})
	})
}

// oneAtATime is the example's group, without follow-ons.
var oneAtATime = codedeploy.GroupSpec{TagFilters: byWebTag, IgnoreOutdated: true, InstallTime: time.Minute}

// allAtOnce is the usual group. With no follow-ons, only rollcall can bring code.
var allAtOnce = codedeploy.GroupSpec{Config: codedeploy.AllAtOnce, IgnoreOutdated: true}

// launch makes a group whose instances finish booting a second apart.
func (s shop) launch(name string, n int) (ids []string) {
	s.t.Helper()
	s.Do(func() {
		s.AutoScaling.CreateGroup(autoscaling.GroupSpec{Name: name, Desired: n, Stagger: time.Second, Template: ec2.Spec{Tags: webTag}})
	})
	s.holds(time.Minute, "the launches", func() bool {
		ids = s.AutoScaling.Group(name).InstanceIDs(autoscaling.InService)
		return len(ids) == n
	})
	return ids
}

// replace is what Terraform does: the group launches, and is attached afterwards.
func (s shop) replace(name string, n int) []string {
	s.t.Helper()
	ids := s.launch(name, n)
	s.Do(func() { s.web.Attach(name) })
	return ids
}

// serving makes the attached group "blue", which already runs v1, with no daemons.
func (s shop) serving(n int) []string {
	const name = "blue"
	s.t.Helper()
	ids := s.launch(name, n)
	s.Do(func() {
		for _, id := range ids {
			s.bare[id] = true
		}
		s.AutoScaling.Group(name).FinishBoots()
		s.web.Attach(name)
		s.web.SeedRelease("v1", time.Hour, ids...)
	})
	return ids
}

// grow adds n instances to a group, and returns them.
func (s shop) grow(name string, n int) (added []string) {
	s.t.Helper()
	group := read(s.scene, func() *autoscaling.Group { return s.AutoScaling.Group(name) })
	had := len(read(s.scene, func() []string { return group.InstanceIDs() }))
	s.Do(func() { group.ScaleTo(group.Desired + n) })
	s.holds(time.Minute, "the launches", func() bool {
		added = group.InstanceIDs()[had:]
		return len(added) == n
	})
	return added
}

// ready waits for the nodes, and checks that each really has the revision.
func (s shop) ready(limit time.Duration, revision string, ids ...string) {
	s.t.Helper()
	s.reach(limit, roster.Ready, ids...)
	for _, id := range ids {
		if got := read(s.scene, func() string { return s.web.Installed(id) }); got != revision {
			s.t.Fatalf("%s is ready with revision %q, want %q", id, got, revision)
		}
	}
}

func (s shop) release(revision string) {
	s.t.Helper()
	s.must(func() error {
		_, err := s.web.Release(revision)
		return err
	})
}

// catchUps lists rollcall's deployments.
func (s shop) catchUps() (ours []*codedeploy.Deployment) {
	s.Do(func() {
		for _, d := range s.web.Deployments() {
			if d.Creator == codedeploy.ByUser && d.OutdatedOnly {
				ours = append(ours, d)
			}
		}
	})
	return ours
}

// settle waits for the leader to retire, and then counts the deployments.
func (s shop) settle(deployments int) {
	s.t.Helper()
	s.until(time.Minute, "the leader to retire", func() bool { return s.fleet.Leader() == "" })
	time.Sleep(5 * time.Second)
	if got := len(s.catchUps()); got != deployments {
		s.t.Fatalf("%d catch-ups, want %d", got, deployments)
	}
}

// failOn makes installs of a revision fail on some instances.
func (s shop) failOn(revision string, broken func(id string) bool) {
	s.Do(func() {
		s.web.Fails = func(id, r string) *codedeploy.Failure {
			if r != revision || !broken(id) {
				return nil
			}
			return &codedeploy.Failure{Event: "AfterInstall", Script: "scripts/migrate.sh", Message: "exit code 1", LogTail: "disk \x1b[31mfull\n"}
		}
	})
}

// installing waits until a deployment is installing on one of the instances, and returns that one.
func (s shop) installing(ids ...string) (found string) {
	s.t.Helper()
	s.holds(5*time.Minute, "an install", func() bool {
		all := s.web.Deployments()
		for _, id := range ids {
			if target := all[len(all)-1].Target(id); target != nil && target.Status == codedeploy.InProgress {
				found = id
			}
		}
		return found != ""
	})
	return found
}

// idle waits until no deployment runs.
func (s shop) idle(limit time.Duration) {
	s.t.Helper()
	s.holds(limit, "the deployments to end", func() bool {
		return !slices.ContainsFunc(s.web.Deployments(), (*codedeploy.Deployment).Active)
	})
}

// wantNoAttempts checks that no node has been charged for anything.
func (s shop) wantNoAttempts(ids ...string) {
	s.t.Helper()
	for _, id := range ids {
		if status := s.fleet.Status(id); status.Attempts != 0 || status.State.OutOfAttempts() || status.Failure != (roster.Failure{}) {
			s.t.Errorf("%s has paid for a failure that was not its own: %+v", id, status)
		}
	}
}
