package record

import (
	"fmt"
	"slices"
	"strings"
	"testing"
)

// parse reads a version such as "app=B proxy=S X:1 ami@2": code, settings and hosts.
func parse(words string) (v Version) {
	v.Settings = Values{"memory": "1"}
	for word := range strings.FieldsSeq(words) {
		if name, digest, found := strings.Cut(word, "="); found {
			v = v.With(Artifact{Name: name, Source: name + ":latest", Digest: digest})
		} else if name, value, found := strings.Cut(word, ":"); found {
			v.Settings[name] = value
		} else if name, value, found := strings.Cut(word, "@"); found {
			v.Hosts = Values{name: value}
		}
	}
	return v
}

// month is a target's history. Its rollouts are named r1, r2 and so on.
type month struct {
	*testing.T
	Record
	serves   Version
	rollouts int
}

func (m *month) end(result Result) {
	m.rollouts++
	result.Rollout, result.From = fmt.Sprint("r", m.rollouts), m.serves
	if m.Add(result); result.Served {
		m.serves = result.To
	}
}

func (m *month) ask(wanted Version, caller Caller) Decision {
	c := Comparison{Serves: m.serves, Wanted: wanted}
	if !wanted.Is(m.serves) {
		c.Differs = "it differs"
	}
	return m.Decide(c, caller, "")
}

// play takes events such as "ship app=B", "fail app=B", "fault app app=B proxy=T", "retry r1 app=B", "rollback" and "hand app=B".
func (m *month) play(event string) {
	verb, rest, _ := strings.Cut(event, " ")
	var named []string
	if verb == "retry" || verb == "refail" || verb == "fault" {
		named = strings.Fields(rest)[:1]
	}
	to := parse(rest)
	d := m.ask(to, Caller{Retry: named})
	change := Change{To: to, Direction: d.Direction, Lifts: d.Lifts}
	switch verb {
	case "hand":
		m.serves = to
	case "rollback":
		back, found := m.Previous(m.serves, OwnChanges)
		if !found {
			m.Fatal("there is no way back")
		}
		if back.CodeOnly {
			back.To.Settings = m.serves.Settings
		}
		m.end(Result{Change: Change{To: back.To.Version, Direction: Rollback}, Served: true})
	case "jump":
		m.end(Result{Change: Change{To: to, Direction: Rollback}, Served: true})
	case "abort":
		m.end(Result{Change: change})
	default:
		if d.Action != Ship {
			m.Fatalf("%q is decided as %+v", event, d)
		}
		served := verb == "ship" || verb == "retry"
		m.end(Result{Change: change, Served: served, Evidence: map[bool]string{false: "it crashed"}[served], Faulty: named})
	}
}

func after(t *testing.T, history string) *month {
	first, rest, _ := strings.Cut(history, "; ")
	m := &month{T: t, serves: parse(first)}
	for event := range strings.SplitSeq(rest, "; ") {
		m.play(event)
	}
	return m
}

func TestWhatMayShip(t *testing.T) {
	const rolledBack, failed = "app=A; ship app=B; rollback", "app=A; fail app=B"
	for name, c := range map[string]struct {
		history, asks  string
		retry, reached string
		want           Action
		back           bool
	}{
		"a rolled-back image":                {history: rolledBack, asks: "app=B", want: Reject},
		"with another variable":              {history: rolledBack, asks: "app=B X:1", reached: "app=B", want: Reject},
		"with more memory":                   {history: rolledBack, asks: "app=B memory:2", reached: "app=B", want: Reject},
		"in another container":               {history: rolledBack, asks: "app=A job=B", want: Reject},
		"that Terraform had reached":         {history: rolledBack, asks: "app=B", reached: "app=B", want: Withhold},
		"and that serves again, by hand":     {history: rolledBack + "; hand app=B", asks: "app=B", reached: "app=B", want: Reject},
		"while a hand deployment serves":     {history: rolledBack + "; hand app=H", asks: "app=B", reached: "app=B", want: Reject},
		"while a hotfix serves":              {history: rolledBack + "; ship app=H", asks: "app=B", reached: "app=B", want: Withhold},
		"that it had not":                    {history: rolledBack, asks: "app=B", reached: "app=A", want: Reject},
		"that someone has deployed by hand":  {history: rolledBack + "; hand app=B", asks: "app=B", want: Reject},
		"whose digest cannot be read":        {history: rolledBack, asks: "app= X:1", want: Reject},
		"the next image":                     {history: rolledBack, asks: "app=C", want: Ship},
		"what serves":                        {history: rolledBack, asks: "app=A", want: Nothing},
		"a variable that came with an image": {history: "app=A; ship app=B X:1; rollback", asks: "app=C X:1", want: Ship},

		"a rolled-back variable with a new image": {history: "app=A; ship app=A X:1; rollback", asks: "app=B X:1", want: Reject},
		"that variable corrected":                 {history: "app=A; ship app=A X:1; rollback", asks: "app=A X:2", want: Ship},
		"one of two settings":                     {history: "app=A; ship app=A X:1 Y:1; rollback", asks: "app=A X:1", want: Ship},
		"the removal of a variable":               {history: "app=A X:1; ship app=A; rollback", asks: "app=B", want: Reject},

		"a failed push":                    {history: failed, asks: "app=B", reached: "app=B", want: Reject},
		"an aborted one":                   {history: "app=A; abort app=B", asks: "app=B", want: Ship},
		"either of two digests":            {history: "app=A proxy=S; fail app=B proxy=T", asks: "app=C proxy=T", want: Reject},
		"but for evidence that names one":  {history: "app=A proxy=S; fault app app=B proxy=T", asks: "app=C proxy=T", want: Ship},
		"a sidecar that had not changed":   {history: "app=A proxy=S; fault proxy app=B proxy=S", asks: "app=C proxy=S", want: Ship},
		"a sidecar whose past is unknown":  {history: "app=A proxy=; fail app=B proxy=S", asks: "app=C proxy=S", want: Ship},
		"failed hosts with a new image":    {history: "app=A ami@1; fail app=A ami@2", asks: "app=B ami@2", want: Reject},
		"a new image that leaves hosts be": {history: "app=A ami@1; fail app=A ami@2", asks: "app=B", want: Ship},

		"a retry":                               {history: failed, asks: "app=B", retry: "r1", want: Ship},
		"a retry of another rollout":            {history: rolledBack, asks: "app=B", retry: "r1", want: Reject},
		"a retry that has failed again":         {history: failed + "; refail r1 app=B", asks: "app=B", retry: "r1", want: Reject},
		"a retry of that":                       {history: failed + "; refail r1 app=B", asks: "app=B", retry: "r2", want: Ship},
		"a retry that has served":               {history: failed + "; retry r1 app=B", asks: "app=B X:1", want: Ship},
		"a retry of one of two rejections":      {history: failed + "; fail app=A X:1", asks: "app=B X:1", retry: "r1", want: Reject},
		"a release that a jump went past":       {history: "app=A; ship app=B; ship app=C; jump app=A", asks: "app=B", want: Reject},
		"going back":                            {history: "app=A; ship app=B", asks: "app=A", want: Ship, back: true},
		"going back by settings":                {history: "app=A; ship app=A X:1", asks: "app=A", want: Ship, back: true},
		"going back by hosts":                   {history: "app=A ami@1; ship app=A ami@2", asks: "app=A ami@1", want: Ship, back: true},
		"old code with the settings that serve": {history: "app=A; ship app=B X:1", asks: "app=A X:1", want: Ship, back: true},
		"and then the earlier settings":         {history: "app=A; ship app=B X:1; ship app=A X:1", asks: "app=A", want: Ship, back: true},
		"a push to a tag whose past is unknown": {history: "app=; ship app=B X:1", asks: "app=C X:1", want: Ship},
		"a retry of an earlier release":         {history: "app=A; ship app=B; fail app=A", asks: "app=A", retry: "r2", want: Ship},
		"code that a retry left untried":        {history: "app=A proxy=S; fail app=B proxy=T; retry r1 app=C proxy=T", asks: "app=B proxy=T", want: Reject},
		"old code with new settings":            {history: "app=A; ship app=B", asks: "app=A X:1", want: Ship},
		"old code on new hosts":                 {history: "app=A; ship app=B ami@1", asks: "app=A ami@2", want: Ship},
		"a release that going back dropped":     {history: "app=A; ship app=B; ship app=A", asks: "app=B", want: Ship},
	} {
		t.Run(name, func(t *testing.T) {
			caller := Caller{Retry: strings.Fields(c.retry)}
			if c.reached != "" {
				caller.Reached = new(parse(c.reached))
			}
			if d := after(t, c.history).ask(parse(c.asks), caller); d.Action != c.want || (d.Direction == Back) != c.back {
				t.Errorf("got %+v", d)
			}
		})
	}
}

func TestWhereARollbackGoes(t *testing.T) {
	for history, want := range map[string]string{
		"app=A; ship app=B; ship app=C":                   "app=B",
		"app=A; ship app=B; ship app=C; rollback":         "app=A",
		"app=A; ship app=B; fail app=C":                   "app=A",
		"app=A; ship app=B; rollback; ship app=C":         "app=A",
		"app=A; ship app=B; ship app=C; ship app=B":       "app=A",
		"app=A; ship app=B; hand app=C":                   "app=B",
		"app=A; ship app=B; ship app=C; hand app=B":       "app=A",
		"app=A; ship app=B; hand app=B X:1":               "app=A X:1",
		"app=A ami@1; ship app=B ami@1; ship app=B ami@2": "app=A",
		"app=A; ship app=B; ship app=C; fail app=B X:1":   "app=A",
		"app=A; ship app=B X:1; ship app=A X:1":           "app=A",
		"app=A; ship app=B; ship app=A":                   "",
		"app=A; ship app=B; rollback":                     "",
	} {
		t.Run(history, func(t *testing.T) {
			m := after(t, history)
			if _, found := m.Previous(m.serves, OwnChanges); found != (want != "") {
				t.Fatalf("a way back: %t", found)
			}
			if want == "" {
				return
			}
			if m.play("rollback"); !m.serves.Is(parse(want)) {
				t.Errorf("it goes to %+v", m.serves)
			}
		})
	}
}

func TestAnApplyDoesOnlyWhatItsPlanShowed(t *testing.T) {
	for name, c := range map[string]struct {
		// planned is "" if it was known only after the apply.
		planned, meanwhile, asks string
		want                     Action
	}{
		"nothing has changed":                 {"app=C", "", "app=C", Ship},
		"a rollback":                          {"app=C", "rollback", "app=C", Replan},
		"a hotfix":                            {"", "ship app=H", "app=C", Replan},
		"a deployment by hand":                {"", "hand app=H", "app=C", Replan},
		"a failure":                           {"app=C", "fail app=D", "app=C", Replan},
		"an abort":                            {"app=C", "abort app=D", "app=C", Ship},
		"the very same release":               {"app=C", "ship app=C", "app=C", Nothing},
		"another source":                      {"app=C", "", "app=D", Replan},
		"another source, after an empty plan": {"app=B", "", "app=D", Postpone},
		"a source that was unknown":           {"", "", "app=D", Ship},
	} {
		t.Run(name, func(t *testing.T) {
			m := after(t, "app=A; ship app=B")
			review := &Review{Basis: m.Basis(m.serves, "")}
			if c.planned != "" {
				review.Wanted = new(parse(c.planned))
				review.Idle = review.Wanted.Is(m.serves)
			}
			if c.meanwhile != "" {
				m.play(c.meanwhile)
			}
			if d := m.ask(parse(c.asks), Caller{Review: review}); d.Action != c.want {
				t.Errorf("got %+v", d)
			}
		})
	}
}

func TestOnlyAPersonLiftsARejection(t *testing.T) {
	m := after(t, "app=A; ship app=B; rollback")
	c := Comparison{Serves: m.serves, Wanted: parse("app=B"), Differs: "it differs", Force: true}
	if d := m.Decide(c, Caller{Reached: &c.Wanted}, ""); d.Action != Reject {
		t.Errorf("a trigger comes to %+v", d)
	}
	c.LiftAll = true
	if d := m.Decide(c, Caller{}, ""); d.Action != Ship || !slices.Equal(d.Lifts, []string{"r2"}) {
		t.Errorf("force comes to %+v", d)
	}
	for retry, want := range map[string]Action{"": Reject, "lost": Ship} {
		if d := m.ask(parse("app=C"), Caller{Forgotten: "lost", Retry: []string{retry}}); d.Action != want {
			t.Errorf("with a rollout lost, and the retry %q, it comes to %+v", retry, d)
		}
	}
}

func TestARecordDoesNotGrowWithReleases(t *testing.T) {
	m := &month{T: t, serves: parse("app=0")}
	for i := range 1000 {
		m.end(Result{Change: Change{To: parse(fmt.Sprint("app=", i+1))}, Served: true, Copies: []string{fmt.Sprint("api:", i+2)}})
	}
	if below, isCopy := m.Copies.Below("api:1001"); len(m.Releases) != Depth+1 || len(m.Copies) != 1 || !isCopy || below != 1 {
		t.Errorf("it has %d releases, and the copies %v", len(m.Releases), m.Copies)
	}
}
