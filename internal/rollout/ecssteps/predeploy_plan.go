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
	"mvdan.cc/sh/v3/syntax"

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

// words splits the command as a shell would, and expands nothing. No error quotes it, since it may hold a secret.
func (p PreDeploy) words() ([]string, error) {
	command := strings.ReplaceAll(p.Command, "\r\n", "\n")
	words, err := shellquote.Split(command)
	switch {
	case err != nil:
		return nil, usage.Errorf("%s has an unbalanced quote or a backslash at its end: %w", usage.PreDeploy, err)
	case len(words) == 0 || words[0] == "" || words[0][0] == '[':
		return nil, usage.Errorf("%s must name a program to run, and its arguments with spaces between", usage.PreDeploy)
	case !utf8.ValidString(command):
		return nil, usage.Errorf("%s is not UTF-8", usage.PreDeploy)
	}
	if size := (ecsservice.Override{Container: p.Container, Command: words}).Size(); size > ecsservice.MaxOverrides {
		return nil, usage.Errorf("%s takes %d characters as an override, and ECS allows %d: put it in a script in the image",
			usage.PreDeploy, size, ecsservice.MaxOverrides)
	}
	if needs := needsAShell(command); needs != "" {
		return nil, usage.Errorf("%s has %s, but no shell is involved: write sh -c '...' for one, or quote what is an argument",
			usage.PreDeploy, needs)
	}
	return words, nil
}

// needsAShell says what would otherwise become arguments, so that the command could pass with half of its work undone.
func needsAShell(command string) string {
	script, err := syntax.NewParser(syntax.KeepComments(true)).Parse(strings.NewReader(command), "")
	switch {
	case err != nil:
		return "brackets or operators"
	case len(script.Stmts) != 1:
		return "several commands"
	}
	statement := script.Stmts[0]
	call, isSimple := statement.Cmd.(*syntax.CallExpr)
	switch {
	case !isSimple, statement.Semicolon.IsValid(), statement.Negated:
		return "an operator, such as && or |"
	case len(statement.Redirs) > 0:
		return "a redirection"
	case len(call.Assigns) > 0:
		return "a variable to set"
	case len(statement.Comments)+len(script.Last) > 0:
		return "a comment"
	}
	return ""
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

// newFor is how long an apply may take from creating a service to its deployment, behind others that it waits for.
const newFor = 6 * time.Hour

// comparePreDeploy refuses a container that the revision lacks, unless the task would not run.
func (o *Observed) comparePreDeploy(d *Difference) error {
	goesBack := o.Record.Decide(d.Comparison.Comparison, record.Caller{}, "").Direction == record.Back
	if !d.PreDeploy.given() || goesBack {
		return nil
	}
	// Terraform starts a new service by itself, on a database that may be empty.
	session, owed := o.Deployer.Session, o.Record.Unprepared
	adopts := session.Declared() && session.Reached() == nil && o.Record.Last.Rollout == ""
	isNew := o.hasFirstDeployment() || time.Since(aws.ToTime(o.Service.CreatedAt)) < newFor
	switch {
	case d.Differs != "":
	case adopts && isNew, owed.Rollout != "" && owed.SameCode(d.Wanted):
		d.Differs = "no pre-deploy task of it has passed"
	case adopts:
		d.Doubts = append(d.Doubts, "the service runs this version already, so its first pre-deploy task comes with the next release")
	}
	_, err := d.PreDeploy.in(d.Source)
	return err
}

// PlanPreDeploy gives a shipment its task if it goes forward. If it goes back, the summary says which tasks have run.
func (o *Observed) PlanPreDeploy(sh *Shipment, summary *journal.Summary, d Difference, to record.Direction, timeout time.Duration) error {
	if to != record.Forward {
		o.NoteGoingBack(summary, d.Wanted)
	}
	switch owed := o.Record.Unprepared.Rollout; {
	case !d.PreDeploy.given() && owed != "" && to == record.Forward:
		summary.Warnings = append(summary.Warnings,
			"this runs no pre-deploy task, and that of rollout "+owed+" was not seen to pass. If it is still running, this does not wait for it")
		return nil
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
		Limit: cmp.Or(p.Timeout, timeout), command: p,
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
