package rollout

import (
	"strings"
	"testing"
	"time"

	"rollcall/internal/rollout/journal"
)

// parse reads steps from their names. A star marks the commit point.
func parse(names string) (steps []Step) {
	for name := range strings.FieldsSeq(names) {
		name, commit := strings.CutSuffix(name, "*")
		steps = append(steps, Step{Name: name, Commit: commit})
	}
	return steps
}

func spell(steps []Step) string {
	var names []string
	for _, s := range steps {
		if s.Commit {
			s.Name += "*"
		}
		names = append(names, s.Name)
	}
	return strings.Join(names, " ")
}

func TestSharedStepsComeBeforeTheCommitPoint(t *testing.T) {
	for _, c := range []struct{ own, shared, want string }{
		{"deploy verify* retire", "", "deploy verify* retire"},
		{"deploy verify* retire", "bake", "deploy verify bake* retire"},
		{"code alias*", "bake approve", "code alias bake approve*"},
		{"tag", "bake", "tag bake*"},
	} {
		if got := spell(withShared(parse(c.own), parse(c.shared))); got != c.want {
			t.Errorf("%s with %s: got %s, want %s", c.own, c.shared, got, c.want)
		}
	}
}

func TestAStoredRolloutKeepsTheStepsThatItWasPlannedWith(t *testing.T) {
	for _, c := range []struct {
		stored string
		bake   time.Duration
		known  bool
	}{
		{"deploy verify* retire", 0, true},
		{"deploy verify prove* retire", time.Minute, true},
		{"deploy verify soak* retire", time.Minute, false},
	} {
		j := &journal.Journal{Steps: recordsOf(parse(c.stored)), Safeguards: journal.Safeguards{Bake: c.bake}}
		steps, known := StepsOf(j, parse("deploy verify* retire"))
		if known != c.known || known && spell(steps) != c.stored {
			t.Errorf("%s: got %s, %t", c.stored, spell(steps), known)
		}
	}
}
