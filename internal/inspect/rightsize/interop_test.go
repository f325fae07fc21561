//go:build interop

package rightsize

import (
	"slices"
	"strings"
	"testing"

	"rollcall/internal/sandbox/ec2"
	"rollcall/internal/tests/interop"
)

// moto has a copy of EC2's real instance types, and no prices.
func TestInteropRealInstanceTypes(t *testing.T) {
	cfg := interop.Moto(t)
	advice, err := Ask(t.Context(), cfg, Question{CPU: 1024, MemoryMiB: 4096})
	if err != nil {
		t.Fatal(err)
	}
	if advice.RankedBy != BySize || !strings.Contains(strings.Join(advice.Notes, " "), "ranked by size") {
		t.Errorf("ranked by %s, with the notes %q", advice.RankedBy, advice.Notes)
	}
	for name, want := range map[string]bool{
		"t3.large": true, "m7i.large": true, "t3.medium": false, "m7i.xlarge": false, "t4g.large": false, "m4.large": false,
	} {
		if got := slices.ContainsFunc(advice.Candidates, func(c Candidate) bool { return c.Name == name }); got != want {
			t.Errorf("%s is a candidate: %v", name, got)
		}
	}
	if s := advice.Smaller; s == nil || s.MemoryMiB != 4096 || s.Task.MemoryMiB < 3500 {
		t.Errorf("the smaller task is %+v", s)
	}

	actual, err := readCatalog(t.Context(), cfg)
	if err != nil {
		t.Fatal(err)
	}
	compared := 0
	for _, r := range actual.types {
		name := *r.InstanceType
		if h, ok := ec2.HardwareOf(name); ok {
			compared++
			if int64(h.VCPUs) != *r.VCpuInfo.DefaultVCpus || int64(h.NominalMiB) != *r.MemoryInfo.SizeInMiB || h.Current != *r.CurrentGeneration ||
				int64(h.Interfaces) != *r.NetworkInfo.MaximumNetworkInterfaces || h.Architecture != actual.architectureOf(name) {
				t.Errorf("the sandbox's %s is %+v, but EC2's is %v", name, h, r)
			}
		}
	}
	if compared != len(ec2.InstanceTypes()) {
		t.Errorf("only %d of the sandbox's types are real", compared)
	}
}
