package rightsize

import (
	"strings"
	"testing"

	"rollcall/internal/cloud/ecscluster"
	"rollcall/internal/sandbox"
	"rollcall/internal/sandbox/ec2"
)

func TestWhatLimitsASeat(t *testing.T) {
	sb := sandbox.New(sandbox.Options{})
	defer sb.Close()
	all, err := readCatalog(t.Context(), sb.Config())
	if err != nil || len(all.types) != len(ec2.InstanceTypes()) {
		t.Fatalf("read %d types: %v", len(all.types), err)
	}
	prices, err := readPrices(t.Context(), sb.Config())
	if err != nil {
		t.Fatal(err)
	}
	small := ecscluster.Resources{CPU: 128, MemoryMiB: 128}
	for name, c := range map[string]struct {
		task    ecscluster.Needs
		daemons ecscluster.Resources
		best    string
	}{
		"a GPU": {
			task: ecscluster.Needs{Resources: small.Plus(ecscluster.Resources{GPUs: 1}), Architecture: X86}, best: "g4dn.xlarge g5.xlarge",
		},
		"three GPUs": {
			task: ecscluster.Needs{Resources: small.Plus(ecscluster.Resources{GPUs: 3}), Architecture: X86}, best: "g4dn.12xlarge",
		},
		"a GPU on ARM": {
			task: ecscluster.Needs{Resources: small.Plus(ecscluster.Resources{GPUs: 1}), Architecture: ARM}, best: "g5g.xlarge",
		},
		"an interface": {
			task: ecscluster.Needs{Resources: small.Plus(ecscluster.Resources{Interfaces: 1}), Architecture: X86}, best: "t3.micro t2.micro",
		},
		"a daemon's interface": {ecscluster.Needs{
			Resources: small.Plus(ecscluster.Resources{Interfaces: 1}), Architecture: X86,
		}, ecscluster.Resources{Interfaces: 1}, "t3.small t2.small"},
		"a host port": {task: ecscluster.Needs{Resources: small, Architecture: ARM, Exclusive: true}, best: "t4g.small t4g.medium"},
		"CPU, with no GPU host": {
			task: ecscluster.Needs{Resources: ecscluster.Resources{CPU: 16384, MemoryMiB: 128}, Architecture: X86}, best: "m7i.4xlarge",
		},
	} {
		types, err := all.suited(c.task, prices)
		advice := Advice{Task: c.task, Daemons: c.daemons}
		advice.choose(types)
		var best []string
		for _, candidate := range advice.Candidates[:min(2, len(advice.Candidates))] {
			best = append(best, candidate.Name)
		}
		if got := strings.Join(best, " "); err != nil || got != c.best {
			t.Errorf("%s: got %q, want %q: %v", name, got, c.best, err)
		}
	}
	if got := all.architectureOf("m6g.large"); got != ARM {
		t.Errorf("m6g.large is %s", got)
	}
}

func TestOnlyASlightShrinkIsAdvised(t *testing.T) {
	for memory, want := range map[int]bool{4096: true, 4300: true, 4400: false} {
		task := ecscluster.Needs{Resources: ecscluster.Resources{CPU: 1024, MemoryMiB: memory}}
		if _, ok := shrink(task, ecscluster.Offer(2, 4096, 3, 0)); ok != want {
			t.Errorf("%d MiB onto 4 GiB: advised is %v", memory, ok)
		}
	}
}

func TestOtherPartitionsGetNoPriceCall(t *testing.T) {
	sb := sandbox.New(sandbox.Options{})
	defer sb.Close()
	cfg := sb.Config()
	for _, cfg.Region = range []string{"cn-north-1", "us-gov-west-1"} {
		if _, err := readPrices(t.Context(), cfg); err == nil || len(sb.Calls()) > 0 {
			t.Errorf("%s: %v, after %d calls", cfg.Region, err, len(sb.Calls()))
		}
	}
}
