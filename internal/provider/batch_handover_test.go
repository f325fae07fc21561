package provider_test

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"rollcall/internal/demo/sample"
	"rollcall/internal/policy"
	"rollcall/internal/rollout"
	"rollcall/internal/rollout/batchreplace"
	"rollcall/internal/rollout/journal"
	"rollcall/internal/sandbox/batch"
	"rollcall/internal/sandbox/cloudwatch"
	"rollcall/internal/tests/rollouttest"
	"rollcall/internal/tests/terraformtest"
	"rollcall/internal/tests/testmode"
)

type handover struct {
	core
	*terraformtest.Resource
}

func withCrunch(t *testing.T, story func(h handover, servedBy func(string))) {
	inSandbox(t, func(c core) {
		c.Do(func() {
			sample.AddCrunch(c.Sandbox)
			for _, name := range []string{"second", "third"} {
				must(c.Batch.AddEnvironment(sample.EnvironmentRequest(name, sample.NewAMI)))
			}
		})
		c.ForgetCalls()
		story(handover{c, c.tf.Resource("batch_handover", block{"environment": "second", "queues": []string{"jobs", "not-yet"}})}, func(name string) {
			c.Helper()
			c.Do(func() {
				places := c.Batch.Queue(sample.Queue).Places
				if len(places) != 1 || c.Batch.Environment(places[0].Environment).Name != name || c.Batch.Environment(name).State != batch.Enabled {
					c.Errorf("the queue has %v, want %s", places, name)
				}
			})
		})
		c.covered(policy.BatchHandover)
	})
}

func TestAdoptingAnEnvironment(t *testing.T) {
	withCrunch(t, func(h handover, servedBy func(string)) {
		h.expect(h.Plan(), "ERROR", "replaces must name the one that is to be deleted", "The queues list crunch")
		h.Config["environment"], h.Config["replaces"] = terraformtest.Later("second"), "crunsh"
		h.expect(h.Apply(), "ERROR", "There is no compute environment crunsh")
		servedBy("crunch")
		h.Config["environment"] = "second"
		h.Config["replaces"] = "crunch"
		h.Converges()
		servedBy("second")
		h.Config["environment"] = "third"
		h.Converges()
		servedBy("third")
		if h.Attribute("previous_environment") != "second" {
			h.Errorf("it last drained %s", h.Attribute("previous_environment"))
		}
	})
}

func TestAThirdEnvironmentAfterAnInterruptedHandover(t *testing.T) {
	for _, resumed := range []bool{false, true} {
		t.Run(fmt.Sprint("resumed by the command line: ", resumed), func(t *testing.T) {
			withCrunch(t, func(h handover, servedBy func(string)) {
				h.Config["environment"] = "crunch"
				h.Converges()
				h.Config["environment"] = "second"
				h.interrupt(h.Resource, "UpdateComputeEnvironment", time.Second)
				if history, _, err := h.cli.Engine().History().List(h.Context(), ""); resumed {
					h.cli.Resume(must(history, err)[0], journal.Succeeded)
				}
				h.Config["environment"] = "third"
				h.Converges()
				servedBy("third")
			})
		})
	}
}

// use makes an environment, as Terraform does for each change, and names it in the configuration.
func (h handover) use(name, ami string) {
	h.Do(func() { must(h.Batch.AddEnvironment(sample.EnvironmentRequest(name, ami))) })
	h.Config["environment"] = name
}

func TestAnEnvironmentIsKnownByItsSettings(t *testing.T) {
	testmode.Long(t)
	withCrunch(t, func(h handover, servedBy func(string)) {
		h.Config["replaces"], h.Config["alarms"], h.Config["bake"] = "crunch", []string{sample.Alarm}, "10m"
		h.Converges()
		h.use("fourth", "ami-0later")
		h.Converges()
		h.setAlarm(cloudwatch.Alarm)
		h.use("like-second", sample.NewAMI)
		h.Converges()
		servedBy("like-second")

		for _, ami := range []string{"ami-0bad", sample.NewAMI} { // the second is like the one that serves
			h.setAlarm(cloudwatch.OK)
			h.use("with-"+ami, ami)
			time.AfterFunc(5*time.Minute, func() { h.setAlarm(cloudwatch.Alarm) })
			h.expect(h.Apply(), "ERROR", "was undone")
			h.setAlarm(cloudwatch.OK)
			h.refused(h.Resource)
		}
		h.use("like-the-bad-one", "ami-0bad")
		h.refused(h.Resource, "computeResources.ec2Configuration")
		servedBy("like-second")
	})
}

// lists requires the queue to have these environments, in order and enabled.
func (h handover) lists(want ...string) {
	h.Helper()
	h.Do(func() {
		var got []string
		for _, p := range h.Batch.Queue(sample.Queue).Places {
			if e := h.Batch.Environment(p.Environment); e.State == batch.Enabled {
				got = append(got, e.Name)
			}
		}
		if !slices.Equal(got, want) {
			h.Errorf("the queue is served by %v, want %v", got, want)
		}
	})
}

func TestTwoEnvironmentsInOneQueue(t *testing.T) {
	testmode.Long(t)
	withCrunch(t, func(onDemand handover, _ func(string)) {
		onDemand.Config["environment"] = "crunch"
		onDemand.Converges()
		spot := handover{onDemand.core, onDemand.tf.Resource("batch_handover", block{"queues": onDemand.Config["queues"]})}
		spot.use("spot", sample.OldAMI)
		spot.expect(spot.Plan(), "ERROR", `set it to "none"`)
		spot.Config["replaces"] = "none"
		spot.Converges()
		spot.Do(func() { // as the queue's own resource does
			places := []batch.Place{{Order: 1, Environment: "spot"}, {Order: 2, Environment: "crunch"}}
			must(0, spot.Batch.Arrange(spot.Batch.Queue(sample.Queue), places...))
		})

		spot.use("spot-2", sample.NewAMI)
		spot.Converges()
		onDemand.Converges()
		onDemand.lists("spot-2", "crunch")

		onDemand.Config["environment"] = "second"
		onDemand.interrupt(onDemand.Resource, "UpdateComputeEnvironment", time.Second)
		spot.Converges() // the other's rollout is not its to end
		onDemand.Converges()
		spot.Converges()
		onDemand.lists("spot-2", "second")
		if spot.Attribute("previous_environment") != "spot" || onDemand.Attribute("previous_environment") != "crunch" {
			spot.Errorf("they last drained %s and %s", spot.Attribute("previous_environment"), onDemand.Attribute("previous_environment"))
		}
	})
}

func TestAFirstHandoverThatWasCutShort(t *testing.T) {
	for _, lost := range []string{"replaces", "its journal", "both"} {
		t.Run(lost, func(t *testing.T) {
			testmode.SampleByName(t, 3)
			withCrunch(t, func(h handover, servedBy func(string)) {
				h.Config["replaces"] = "crunch"
				h.interrupt(h.Resource, "UpdateComputeEnvironment", time.Second)
				time.Sleep(time.Minute)
				if lost != "its journal" {
					delete(h.Config, "replaces")
				}
				if lost != "replaces" {
					h.Do(func() { h.DynamoDB.DropTable(rollouttest.Table); h.DynamoDB.MakeTable(rollouttest.Table) })
				}
				if lost == "both" {
					h.expect(h.Plan(), "ERROR", "The queues list crunch")
					h.Config["replaces"] = "crunch"
				}
				h.Converges()
				servedBy("second")
			})
		})
	}
}

func TestAHandoverThatWasCutShortAndClosed(t *testing.T) {
	for _, c := range []struct {
		loseTable bool
		next      string
	}{{false, "crunch"}, {false, "third"}, {true, "crunch"}, {true, "third"}} {
		t.Run(fmt.Sprint(c), func(t *testing.T) {
			testmode.SampleByName(t, 4)
			withCrunch(t, func(h handover, servedBy func(string)) {
				h.Config["environment"] = "crunch"
				h.Converges()
				h.Config["environment"] = "second"
				h.interrupt(h.Resource, "UpdateComputeEnvironment", time.Second)
				time.Sleep(time.Minute)
				if history, _, err := h.cli.Engine().History().List(h.Context(), ""); !c.loseTable {
					h.cli.Leave(must(history, err)[0])
				} else {
					h.Do(func() { h.DynamoDB.DropTable(rollouttest.Table); h.DynamoDB.MakeTable(rollouttest.Table) })
				}

				if h.Config["environment"] = c.next; c.loseTable || c.next == "crunch" {
					h.expect(h.Apply(), "ERROR", "nable it")
					h.Do(func() { h.Batch.Environment("crunch").State = batch.Enabled })
				}
				if c.loseTable {
					h.cli.Run(func() rollout.Request {
						return batchreplace.Handover{Environment: "crunch", Replaces: "second", Queues: []string{sample.Queue}}
					}, journal.Succeeded)
				}
				h.Converges()
				servedBy(c.next)
			})
		})
	}
}
