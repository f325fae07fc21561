package provider

import (
	"fmt"
	"testing"
	"time"

	"rollcall/internal/demo/sample"
	"rollcall/internal/policy"
	"rollcall/internal/rollout/journal"
	"rollcall/internal/sandbox/batch"
)

func withCrunch(t *testing.T, story func(h *instance, servedBy func(string))) {
	inSandbox(t, func(c core) {
		c.Do(func() {
			sample.AddCrunch(c.Sandbox)
			for _, name := range []string{"second", "third"} {
				must(c.Batch.AddEnvironment(sample.EnvironmentRequest(name, sample.NewAMI)))
			}
		})
		c.ForgetCalls()
		story(c.resource("batch_handover", block{"environment": "second", "queues": []string{"jobs", "not-yet"}}), func(name string) {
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
	withCrunch(t, func(h *instance, servedBy func(string)) {
		h.expect(h.plan(), "WARNING", "the queues list crunch, which nothing will drain", "name it in replaces")
		h.config["replaces"] = "crunch"
		h.converges()
		servedBy("second")
		h.config["environment"] = "third"
		h.converges()
		servedBy("third")
		if h.attribute("previous_environment") != "second" {
			h.Errorf("it last drained %s", h.attribute("previous_environment"))
		}
	})
}

func TestAThirdEnvironmentAfterAnInterruptedHandover(t *testing.T) {
	for _, resumed := range []bool{false, true} {
		t.Run(fmt.Sprint("resumed by the command line: ", resumed), func(t *testing.T) {
			withCrunch(t, func(h *instance, servedBy func(string)) {
				h.config["environment"] = "crunch"
				h.converges()
				h.config["environment"] = "second"
				h.interrupt("UpdateComputeEnvironment", time.Second)
				if history, _, err := h.cli.Engine().History().List(h.Context(), ""); resumed {
					h.cli.Resume(must(history, err)[0], journal.Succeeded)
				}
				h.config["environment"] = "third"
				h.converges()
				servedBy("third")
			})
		})
	}
}
