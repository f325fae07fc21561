package provider_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/google/go-containerregistry/pkg/v1/remote"

	"rollcall/internal/demo/sample"
	"rollcall/internal/fleet/store"
	"rollcall/internal/rollout"
	"rollcall/internal/rollout/ecsdeploy"
	"rollcall/internal/rollout/ecssteps"
	"rollcall/internal/rollout/journal"
	"rollcall/internal/rollout/record"
	"rollcall/internal/sandbox/cloudwatch"
	"rollcall/internal/sandbox/ec2"
	"rollcall/internal/sandbox/ecs"
	"rollcall/internal/sandbox/gateway"
	"rollcall/internal/tests/rollouttest"
	"rollcall/internal/tests/terraformtest"
)

// These are the rules of what may ship, as a month of releases meets them.

func TestTheApplyShipsTheDigestThatWasReviewed(t *testing.T) {
	everyWay(t, func(a api) {
		second := a.push("second", 0)
		plan := a.Plan()
		if shown, _ := plan.Attribute("digests", "api"); shown != second {
			a.Errorf("the plan shows %q", shown)
		}
		third := a.push("third", 0)
		a.expect(a.ApplyPlan(plan))
		a.runs(second)
		a.Converges()
		a.runs(third)
	})
}

func TestARollbackStaysUntilARetryNamesIt(t *testing.T) {
	everyWay(t, func(a api) {
		second := a.push("second", 0)
		a.Converges()
		a.rollBack()
		a.expect(a.Plan(), "no changes", "WARNING", "was rolled back")
		a.Config["bake"] = "1s"
		a.Converges()
		a.Config["task_definition"] = a.register("new")
		a.refused(a.Resource)
		a.Config["task_definition"], a.Config["triggers"] = "api:1", block{"again": "1"}
		a.Config["retry"] = "20000101-000000-000000"
		retry := a.refused(a.Resource, "was rolled back")
		a.runs(a.first)

		a.Config["retry"] = retry
		a.Converges("tries a rejected version")
		a.runs(second)
		a.rollBack()
		a.Converges("stays rolled back") // the retry was for the earlier rollback
		a.runs(a.first)
	})
}

func TestRolledBackSettingsDoNotReturnWithAPush(t *testing.T) {
	withAPI(t, sample.Options{}, nil, func(a api) {
		a.Config["task_definition"] = a.register("bad")
		a.Converges()
		a.rollBack()
		a.expect(a.Plan(), "no changes", "the change of api.environment.X", "was rolled back")
		second := a.push("second", 0)
		a.refused(a.Resource)
		a.has("")

		a.Forget()
		a.Config["task_definition"] = a.register("good")
		a.Converges()
		a.runs(second)
		a.has("good")
	})
}

func TestAStalePlanIsRefused(t *testing.T) {
	for name, meanwhile := range map[string]func(api) (serves string){
		"after a rollback": func(a api) string { a.rollBack(); return a.first },
		"after a hotfix": func(a api) string {
			hotfix := a.push("hotfix", 0)
			a.cli.Run(a.deploying(), journal.Succeeded)
			return hotfix
		},
	} {
		for _, edit := range []string{"a push", "a revision"} {
			t.Run(edit+" "+name, func(t *testing.T) {
				withAPI(t, sample.Options{}, nil, func(a api) {
					a.push("second", 0)
					a.Converges()
					if edit == "a push" {
						a.push("third", 0)
					} else {
						a.Config["task_definition"] = a.register("new")
					}
					plan := a.Plan()
					serves := meanwhile(a)
					a.expect(a.ApplyPlan(plan), "ERROR", "has changed since the plan")
					a.runs(serves)
				})
			})
		}
	}
}

func TestAFamilyNamesTheUsersNewestRevision(t *testing.T) {
	withAPI(t, sample.Options{}, nil, func(a api) {
		a.register("bad")
		a.Config["task_definition"] = "api"
		a.Converges()
		a.rollBack()
		a.register("fixed")
		a.Converges()
		a.has("fixed")

		a.Config["alarms"], a.Config["bake"] = []string{sample.Alarm}, "1m"
		a.push("rings", 0)
		time.AfterFunc(30*time.Second, func() { a.setAlarm(cloudwatch.Alarm) })
		a.expect(a.Apply(), "ERROR", "errors is in the state ALARM")
		a.setAlarm(cloudwatch.OK)
		next := a.push("next", 0)
		a.Converges()
		a.runs(next)

		a.Config["timeout"] = "2m"
		plan := a.Plan()
		a.register("later")
		a.expect(a.ApplyPlan(plan))
		a.has("fixed") // the plan showed no rollout
		a.Converges()
		a.has("later")
	})
}

func TestAFamilyDoesNotNameAnUnfinishedRolloutsCopy(t *testing.T) {
	for _, after := range []time.Duration{0, time.Second} { // before and after it has learnt the copy's ARN
		t.Run(after.String(), func(t *testing.T) {
			withAPI(t, sample.Options{}, nil, func(a api) {
				a.register("new")
				a.Config["task_definition"] = "api"
				a.Converges()
				a.push("second", 0)
				a.interrupt(a.Resource, "RegisterTaskDefinition", after)
				third := a.push("third", 0)
				a.Converges()
				a.runs(third)
			})
		})
	}
}

func TestACommandThatNamesAFamilyKeepsAHotfix(t *testing.T) {
	withAPI(t, sample.Options{}, nil, func(a api) {
		deploying := func(r ecssteps.Revision) func() rollout.Request {
			d := a.deploying()().(ecsdeploy.Deploy)
			d.Revision = r
			return func() rollout.Request { return d }
		}
		a.register("new")
		a.cli.Run(deploying(ecssteps.Revision{Definition: "api"}), journal.Succeeded)
		var hotfix string
		a.Do(func() { hotfix = a.ECR.Repository(sample.APIImage).Push("hotfix", "hotfix").Digest })
		image := strings.TrimSuffix(sample.APIImage, "1.0") + "hotfix"
		a.cli.Run(deploying(ecssteps.Revision{Images: []string{image}}), journal.Succeeded)
		a.cli.Run(deploying(ecssteps.Revision{Definition: "api"}), journal.Unneeded)
		a.runs(hotfix)
	})
}

func TestAFailedApplyFailsAgainAtOnce(t *testing.T) {
	everyWay(t, func(a api) {
		a.push("broken", ecs.CrashLoops)
		a.expect(a.Apply(), "ERROR", "rollout 2000", "was undone", "Serving now: api:", "set retry = ")
		a.refused(a.Resource, "failed in rollout")
		a.runs(a.first)

		fixed := a.push("fixed", 0)
		a.Converges()
		a.runs(fixed)
	})
}

func TestAnAlarmUndoesAnApply(t *testing.T) {
	withAPI(t, sample.Options{}, block{"alarms": []string{"errors"}, "bake": "1m"}, func(a api) {
		a.push("second", 0)
		time.AfterFunc(30*time.Second, func() { a.setAlarm(cloudwatch.Alarm) })
		a.expect(a.Apply(), "ERROR", "errors is in the state ALARM")
		a.runs(a.first)

		// The tag has moved, so the way back is a pinned revision. No apply will undo that.
		if log := fmt.Sprint(a.lastRollout().Log); !strings.Contains(log, "registered api:4 from api:1") || strings.Contains(log, "next apply") {
			a.Errorf("want a pinned revision, and no warning: %s", log)
		}
		a.refused(a.Resource)
	})
}

func TestGoingBackIsNotPunished(t *testing.T) {
	everyWay(t, func(a api) {
		a.Config["task_definition"], a.Config["alarms"], a.Config["bake"] = "api:2", []string{sample.Alarm}, "5s"
		a.Converges()
		a.setAlarm(cloudwatch.Alarm)
		a.Config["task_definition"], a.Config["bake"] = a.register(""), "1h"
		a.expect(a.Apply(), "ERROR", "ALARM", "already") // that is something new

		a.Config["task_definition"] = "api:1"
		began := time.Now()
		a.Converges()
		a.runs(a.first)
		if took := time.Since(began); took > time.Hour {
			a.Errorf("it took %s of virtual time, and so was baked", took)
		}
		a.cli.Run(a.rollingBack, rollouttest.Refused, "history has nothing") // a rollback never goes forward
	})
}

func TestARemadeTableShipsNothingUnasked(t *testing.T) {
	withAPI(t, sample.Options{}, nil, func(a api) {
		second := a.push("second", 0)
		a.Converges()
		a.rollBack()
		a.Do(func() {
			a.DynamoDB.DropTable(rollouttest.Table)
			a.DynamoDB.MakeTable(rollouttest.Table)
		})
		a.refused(a.Resource, "the table lacks rollout")
		a.Config["retry"] = a.refused(a.Resource)
		a.runs(a.first)
		a.Converges()
		a.runs(second)
		delete(a.Config, "retry")
		third := a.push("third", 0)
		a.Converges()
		a.runs(third)
	})
}

func TestADamagedRecordIsNamedAndRebuilt(t *testing.T) {
	withAPI(t, sample.Options{}, nil, func(a api) {
		a.push("second", 0)
		a.Converges()
		a.rollBack()
		table, key := store.Open(a.tf.AWS, rollouttest.Table), record.Key("prod/api", "")
		for _, damage := range []string{"{}", `{"through":`} {
			stored := must(table.Record(a.Context(), key))
			must(table.Swap(a.Context(), store.Change{Key: key, Part: store.Body, Old: stored.Body, New: damage}))
			a.expect(a.Apply(), "ERROR", "is damaged", `aws dynamodb delete-item --table-name rollcall --key '{"pk":{"S":"rollouts"},"sk":{"S":"#record#prod/api"}}'`)
			a.cli.Run(a.deploying(), rollouttest.Refused, "is damaged")
			a.runs(a.first)
		}
		rollouttest.DeleteRecord(a.Sandbox, "prod/api", "")
		a.Converges("was rolled back")
		a.cli.Rejected(a.deploying())
		a.runs(a.first)
	})
}

func TestWhatWasUnknownIsReadAtApply(t *testing.T) {
	withAPI(t, sample.Options{}, nil, func(a api) {
		for _, content := range []string{"second", "third"} {
			var pushed string
			a.Config["task_definition"] = terraformtest.Unknown(func() any {
				pushed = a.push(content, 0)
				return "api:1"
			})
			a.expect(a.Apply())
			a.runs(pushed)
		}
	})
}

func TestAnAlarmThatTheSameApplyMakesIsAdded(t *testing.T) {
	withAPI(t, sample.Options{}, nil, func(a api) {
		a.Config["alarms"], a.Config["timeout"] = terraformtest.Later([]string{sample.Alarm}), terraformtest.Later("2m")
		if a.expect(a.Apply()); a.Attribute("timeout") != "2m" {
			a.Errorf("the state has the time-out %s", a.Attribute("timeout"))
		}
		a.setAlarm(cloudwatch.Alarm)
		a.push("second", 0)
		a.expect(a.Apply(), "ERROR", "errors is in the state ALARM")
		a.runs(a.first)
	})
}

func TestANewTemplateVersionBehindLatestShows(t *testing.T) {
	withAPI(t, sample.Options{}, block{"fresh_hosts": block{}}, func(a api) {
		a.Do(func() { a.Template.AddVersion(ec2.Spec{AMI: "ami-0new"}) })
		a.Converges()
		a.Do(func() {
			if ami := a.Service.Tasks()[0].Host.Instance.AMI; ami != "ami-0new" {
				a.Errorf("the task runs on %s", ami)
			}
		})
	})
}

func TestThePlanNamesWhatDeployedPastRollcall(t *testing.T) {
	withAPI(t, sample.Options{}, nil, func(a api) {
		byHand := func() {
			a.Do(func() { a.Service.Deploy(a.ECS.Definition("api:1")) })
			time.Sleep(time.Minute)
		}
		a.push("second", 0)
		byHand()
		a.expect(a.Plan(), "past rollcall", "force_new_deployment")
		a.push("third", 0)
		a.Converges()
		if said := a.Plan(); len(said.Warnings) > 0 {
			a.Errorf("its own rollout is warned of:\n%s", said)
		}
		byHand()
		a.expect(a.Plan(), "past rollcall", "ignore_changes = [task_definition]")
	})
}

// registry stands in for one that is not ECR.
type registry struct {
	status atomic.Int32
	digest string
}

func (r *registry) RoundTrip(req *http.Request) (*http.Response, error) {
	reply := httptest.NewRecorder()
	reply.Header().Set("Content-Type", "application/vnd.oci.image.manifest.v1+json")
	reply.Header().Set("Docker-Content-Digest", r.digest)
	reply.Header().Set("Content-Length", "1")
	if req.URL.Path != "/v2/" {
		reply.WriteHeader(int(r.status.Load()))
	}
	response := reply.Result()
	response.Request = req
	return response, nil
}

var elsewhere = &registry{digest: "sha256:" + strings.Repeat("5", 64)}

func TestMain(m *testing.M) {
	remote.DefaultTransport = elsewhere // so that no test reaches a real registry
	os.Exit(m.Run())
}

func TestARegistryThatCannotBeReadUnpinsNoSidecar(t *testing.T) {
	withAPI(t, sample.Options{}, nil, func(a api) {
		const sidecar = "registry.example/proxy:stable"
		pinned := func() {
			a.Helper()
			a.Do(func() {
				if containers := string(a.Service.Definition.Document["containerDefinitions"]); !strings.Contains(containers, sidecar+"@"+elsewhere.digest) {
					a.Errorf("the sidecar is not pinned in %s", containers)
				}
			})
		}
		a.Do(func() {
			spec := a.ECS.Definition("api:1").DefinitionSpec
			spec.Sidecar = sidecar
			a.Config["task_definition"] = must(a.ECS.RegisterDefinition(spec)).ARN
		})
		elsewhere.status.Store(http.StatusOK)
		a.Converges()
		pinned()

		second := a.push("second", 0)
		elsewhere.status.Store(http.StatusTooManyRequests)
		a.expect(a.Apply(), "ERROR", "the registry is busy")
		a.runs(a.first)
		elsewhere.status.Store(http.StatusUnauthorized)
		a.Converges("the image of sidecar was not checked")
		a.runs(second)
		pinned()
	})
}

func TestARetryShipsWhatItsRefreshFound(t *testing.T) {
	withAPI(t, sample.Options{}, nil, func(a api) {
		second := a.push("second", 0)
		a.Converges()
		a.rollBack()
		a.Config["triggers"] = block{"again": "1"}
		a.Config["retry"] = a.refused(a.Resource)
		delete(a.Config, "triggers")
		plan := a.Plan()
		a.push("third", 0)
		a.expect(a.ApplyPlan(plan))
		a.runs(second)
	})
}

func TestAnApplyThatMustReadATagDoesNotPassWithoutIt(t *testing.T) {
	everyWay(t, func(a api) {
		second := a.push("second", 0)
		a.Converges()
		third := a.push("third", 0)
		a.Config["triggers"] = block{"image": "third"}
		plan := a.Plan()
		allow := a.Inject(gateway.Fault{Service: "ecr", Failure: gateway.Deny})
		a.expect(a.ApplyPlan(plan), "ERROR", "cannot tell what", "allow the IAM action ecr:")
		a.runs(second)

		allow()
		a.Converges()
		a.runs(third)
	})
}

func TestARollbackDoesNotHideATemplateVersionThatTheGroupLacks(t *testing.T) {
	hosts := block{"launch_template_version": "1"}
	withAPI(t, sample.Options{MaxHosts: 8}, block{"fresh_hosts": hosts}, func(a api) {
		a.push("second", 0)
		a.Converges()
		a.rollBack()
		a.expect(a.Plan(), "no changes")
		hosts["launch_template_version"] = "2"
		a.refused(a.Resource)
	})
}
