package drain

import (
	"os"
	"testing"
	"time"

	"rollcall/agent/config"
	"rollcall/agent/instance"
	"rollcall/agent/statefile"
)

var t0 = time.Date(2030, 1, 1, 12, 0, 0, 0, time.UTC)

func at(minutes int) time.Time { return t0.Add(time.Duration(minutes) * time.Minute) }

func TestRulingDeadline(t *testing.T) {
	terminating := notice{Kind: termination, Since: at(0), Deadline: at(30)}
	for name, c := range map[string]struct {
		notices notices
		want    kind
	}{
		"spot shortens a drain under way":     {notices{terminating, {Kind: spot, Since: at(5), Deadline: at(7)}}, spot},
		"maintenance that is near does not":   {notices{{Kind: maintenance, Since: at(-50), Deadline: at(10)}, terminating}, termination},
		"nor maintenance that had expired":    {notices{{Kind: maintenance, Since: at(-70), Deadline: at(-10)}, terminating}, termination},
		"nor an old rebalance":                {notices{{Kind: rebalance, Since: at(-29), Deadline: at(1)}, terminating}, termination},
		"which gives way to maintenance too":  {notices{{Kind: rebalance, Deadline: at(1)}, {Kind: maintenance, Deadline: at(65)}}, maintenance},
		"an overdue notice alone still rules": {notices{{Kind: maintenance, Since: at(0), Deadline: at(-10)}}, maintenance},
	} {
		if got := c.notices.ruling().Kind; got != c.want {
			t.Errorf("%s: %s rules, want %s", name, got, c.want)
		}
	}
}

func TestUnknownChangesNothing(t *testing.T) {
	c := circumstances{Drain: config.Default().Drain, now: at(9), served: true}
	var all notices
	for _, k := range []kind{termination, spot, maintenance, rebalance} {
		all = append(all, notice{Kind: k, Since: at(0), Deadline: at(30)})
	}
	if got := all.update(instance.Readings{}, c); !got.equal(all) {
		t.Errorf("failed reads left %+v", got)
	}
	// A 404 for the target is no signal either, though it does end the others.
	var quiet instance.Readings
	quiet.TargetState.Known, quiet.Spot.Known, quiet.Maintenance.Known, quiet.Rebalance.Known = true, true, true, true
	if got := all.update(quiet, c); !got.equal(all[:1]) {
		t.Errorf("404s left %+v", got)
	}
	quiet.TargetState.Value = instance.Terminated
	if got := all.update(quiet, c); !got.equal(all[:1]) {
		t.Errorf("seeing the notice again moved its deadline: %+v", got)
	}
}

func TestWarmingUpIsNoNotice(t *testing.T) {
	warm := instance.Readings{TargetState: instance.Reading[instance.TargetState]{Value: "Warmed:Stopped", Known: true}}
	if got := (notices{}).update(warm, circumstances{}); len(got) != 0 {
		t.Errorf("got %+v", got)
	}
	if got := (notices{}).update(warm, circumstances{served: true}); len(got) != 1 || got[0].Kind != warmPool {
		t.Errorf("after serving, got %+v", got)
	}
}

func TestFormat1KeepsOpening(t *testing.T) {
	dir := t.TempDir()
	if err := os.CopyFS(dir, os.DirFS("testdata/format1")); err != nil {
		t.Fatal(err)
	}
	_, s, err := statefile.Open[saved](dir, "drain.json", "i-0abc")
	want := notices{{Kind: maintenance, ID: "e-2", Deadline: at(10)}, {Kind: termination, Deadline: at(30)}}
	if err != nil || s.Host.Cluster != "prod" || s.Host.ARN == "" || !s.Served || !s.Drained || s.Released != termination ||
		len(s.Survived) != 1 || !s.Notices.equal(want) || s.Notices[0].Boot != "b" || !s.Notices[1].Since.Equal(t0) {
		t.Errorf("got %+v, %v", s, err)
	}
}
