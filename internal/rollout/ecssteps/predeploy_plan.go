package ecssteps

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/kballard/go-shellquote"

	"rollcall/internal/cloud/ecsservice"
	"rollcall/internal/cloud/ecstaskdef"
	"rollcall/internal/cloud/images"
	"rollcall/internal/rollout"
	"rollcall/internal/rollout/journal"
	"rollcall/internal/rollout/record"
	"rollcall/internal/text"
	"rollcall/internal/usage"
)

// PreDeploy asks for a command to pass, in one task of the new revision, before the service gets that. The zero PreDeploy asks for none.
type PreDeploy struct {
	Command string
	// Container may be left out if the revision has one essential container.
	Container string
	// Timeout bounds the wait for the task. Zero means that of the request.
	Timeout time.Duration
}

func (p PreDeploy) given() bool { return p != PreDeploy{} }

// Without a shell, these would become arguments, and the command could pass with half of its work undone.
var (
	shellOperator   = regexp.MustCompile(`^(&&?|\|\|?|;|\d?[<>]>?(&\d)?)$`)
	shellAssignment = regexp.MustCompile(`^\w+=`)
)

// words splits the command as a shell would, and expands nothing. No error quotes it, since it may hold a secret.
func (p PreDeploy) words() ([]string, error) {
	const useAShell = "but no shell is involved: write sh -c '...' for one"
	words, err := shellquote.Split(strings.ReplaceAll(p.Command, "\r\n", "\n"))
	operator := slices.IndexFunc(words, shellOperator.MatchString)
	switch {
	case err != nil:
		return nil, usage.Errorf("%s has an unbalanced quote or a backslash at its end: %w", usage.PreDeploy, err)
	case len(words) == 0 || words[0] == "":
		return nil, usage.Errorf("%s must name a program to run", usage.PreDeploy)
	case !utf8.ValidString(p.Command):
		return nil, usage.Errorf("%s is not UTF-8", usage.PreDeploy)
	case operator >= 0:
		return nil, usage.Errorf("%s has %q, "+useAShell, usage.PreDeploy, words[operator])
	case shellAssignment.MatchString(words[0]):
		return nil, usage.Errorf("%s begins by setting a variable, "+useAShell, usage.PreDeploy)
	}
	if size := (ecsservice.Override{Container: p.Container, Command: words}).Size(); size > ecsservice.MaxOverrides {
		return nil, usage.Errorf("%s takes %d characters as an override, and ECS allows %d: put it in a script in the image",
			usage.PreDeploy, size, ecsservice.MaxOverrides)
	}
	return words, nil
}

// Check refuses a command that is wrong in itself.
func (p PreDeploy) Check() error {
	if !p.given() {
		return nil
	}
	_, err := p.words()
	return err
}

// fingerprint stands in for the command wherever something is stored.
func (p PreDeploy) fingerprint() string {
	words, _ := p.words() // Check has passed it
	return record.Fingerprints("", map[string]string{"command": shellquote.Join(words...)})["command"]
}

// in returns the request with its container named, or says why the revision has none that will do.
func (p PreDeploy) in(d ecstaskdef.Definition) (PreDeploy, error) {
	essential := d.Essential()
	if p.Container == "" && len(essential) == 1 {
		p.Container = essential[0]
	}
	_, exists := d.Container(p.Container)
	choices := strings.Join(essential, ", ")
	switch {
	case p.Container == "":
		return p, usage.Errorf("%s has several essential containers (%s): which is to run the command? Name it in %s",
			d.Name(), choices, usage.PreDeployContainer)
	case !exists:
		return p, usage.Errorf("%s: %s has no container %q; its essential ones are %s", usage.PreDeployContainer, d.Name(), p.Container, choices)
	case !slices.Contains(essential, p.Container):
		return p, usage.Errorf("%s: %s is not essential in %s, so the task would go on running after it; name one of %s",
			usage.PreDeployContainer, p.Container, d.Name(), choices)
	}
	return p, p.Check()
}

// Within gives a command the request's time-out, unless it has its own.
func (p PreDeploy) Within(timeout time.Duration) PreDeploy {
	if p.given() {
		p.Timeout = cmp.Or(p.Timeout, timeout)
	}
	return p
}

// Amend gives a stored rollout its command again. It implements rollout.Amending.
func (p PreDeploy) Amend(w rollout.Work) {
	if t := oneOffOf(w); t != nil && p.given() {
		t.command, t.Limit = p, cmp.Or(p.Timeout, t.Limit)
	}
}

// Accepts reports whether an unfinished rollout has the task that is asked for, or is past that. It implements rollout.Exacting.
func (p PreDeploy) Accepts(w rollout.Work) bool {
	t := oneOffOf(w)
	switch {
	case t == nil:
		s, ships := w.(shipper)
		return !p.given() || !ships || s.shipment().Release.BlueSet == "" || len(s.shipment().Changes) == 0
	case t.Outcome == passed:
		return true
	}
	return p.given() && p.fingerprint() == t.Fingerprint && cmp.Or(p.Container, t.Container) == t.Container
}

// shipper is the Work of a kind that embeds a Shipment.
type shipper interface{ shipment() *Shipment }

func (sh *Shipment) shipment() *Shipment { return sh }

func oneOffOf(w rollout.Work) *OneOff {
	if s, ships := w.(shipper); ships {
		return s.shipment().PreDeploy
	}
	return nil
}

// comparePreDeploy refuses a container that the revision lacks, unless the task would not run.
func (o *Observed) comparePreDeploy(d *Difference) error {
	goesBack := o.Record.Decide(d.Comparison.Comparison, record.Caller{}, "").Direction == record.Back
	if !d.PreDeploy.given() || goesBack {
		return nil
	}
	// Terraform starts a new service by itself, on a database that may be empty.
	isNew := o.Deployer.Session.Declared() && o.Record.Last.Rollout == "" && o.hasFirstDeployment()
	if d.unprepared = isNew || o.Record.OwesPreDeploy; d.unprepared {
		d.Differs = cmp.Or(d.Differs, "no pre-deploy task of it has passed")
	}
	_, err := d.PreDeploy.in(d.Source)
	return err
}

// PlanPreDeploy gives a shipment its task if it goes forward. If it goes back, the summary says which tasks have run.
func (o *Observed) PlanPreDeploy(sh *Shipment, summary *journal.Summary, d Difference, to record.Direction, timeout time.Duration) error {
	if to != record.Forward {
		o.NoteGoingBack(summary, d.Wanted)
	}
	switch {
	case !d.PreDeploy.given():
		return nil
	case to != record.Forward:
		summary.Notes = append(summary.Notes, "this goes back to an earlier release, so it runs no pre-deploy task")
		return nil
	}
	p, err := d.PreDeploy.in(d.Source)
	if err != nil {
		return err
	}
	image := cmp.Or(ecstaskdef.ImageOf(Pins(sh.Changes), p.Container), d.Source.Image(p.Container))
	if images.DigestOf(image) == "" {
		return usage.Advise("the digest of %s is not known or is not followed, so the pre-deploy task could run another image "+
			"than the service gets: give the digest in %s", image, usage.Image)
	}
	words, _ := p.words() // in has passed them
	sh.PreDeploy = &OneOff{
		Program: text.Head(words[0], maxProgram), Container: p.Container, Fingerprint: p.fingerprint(),
		Limit: cmp.Or(p.Timeout, timeout), First: d.unprepared, command: p,
	}
	noteSurprises(summary, d.Source, p.Container, words)
	return nil
}

// NoteGoingBack warns of the pre-deploy tasks that have run since a version was released.
func (o *Observed) NoteGoingBack(summary *journal.Summary, to record.Version) {
	if ran := o.Record.PreDeployedSince(to); ran != nil {
		summary.Warnings = append(summary.Warnings, fmt.Sprintf(
			"the pre-deploy task of rollout %s has run, and is not undone: the earlier release must work with what it changed", text.Some(ran, 3)))
	}
}

func noteSurprises(summary *journal.Summary, d ecstaskdef.Definition, name string, words []string) {
	container, _ := d.Container(name)
	if len(container.EntryPoint) > 0 {
		summary.Notes = append(summary.Notes, name+" has an entry point, which gets the pre-deploy command as its arguments")
	}
	hasVariable := slices.ContainsFunc(words, func(word string) bool { return strings.Contains(word, "$") })
	if hasVariable && !slices.ContainsFunc(words, shellScriptFlag.MatchString) {
		summary.Notes = append(summary.Notes, "the pre-deploy command gets its $ as written; write sh -c '...' to expand a variable")
	}
	if policy := container.RestartPolicy; policy != nil && aws.ToBool(policy.Enabled) {
		summary.Warnings = append(summary.Warnings,
			name+" has a restart policy, so ECS itself starts the pre-deploy command again if that outlasts restartAttemptPeriod")
	}
}

var shellScriptFlag = regexp.MustCompile(`^-\w*c$`)
