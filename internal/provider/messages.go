package provider

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/hashicorp/terraform-plugin-framework/diag"
	"github.com/hashicorp/terraform-plugin-framework/path"

	"rollcall/internal/cloud"
	"rollcall/internal/rollout"
	"rollcall/internal/rollout/journal"
	"rollcall/internal/text"
	"rollcall/internal/usage"
)

// attributes gives the argument for each flag that the engine's advice may name.
var attributes = map[usage.Flag]string{
	usage.Region: "region", usage.Table: "table", usage.Timeout: "timeout", usage.Bake: "bake", usage.Alarm: "alarms",
	usage.AllowEmpty: "allow_empty", usage.AllowNoRevision: "allow_no_revision",
	usage.Cluster: "cluster", usage.Service: "service", usage.TaskDefinition: "task_definition",
	usage.RaiseMax: "fresh_hosts.raise_max", usage.MoveOthers: "fresh_hosts.move_others", usage.BatchSize: "fresh_hosts.batch_size",
	usage.Environment: "environment", usage.Replaces: "replaces", usage.Queue: "queues",
	usage.Canary: "canary_job_definition", usage.AllowFullQueue: "allow_full_queue",
	usage.Function: "function", usage.Alias: "alias", usage.Bucket: "bucket", usage.Source: "source", usage.Label: "label",
	usage.Exclude: "exclude", usage.SmokePayload: "smoke_payload", usage.Shift: "shift",
}

var (
	// A command in backticks keeps its flags.
	flagOrCommand = regexp.MustCompile("`[^`]*`|--[a-z-]+")
	// The engine's own next step is for the command line.
	forTerraform = strings.NewReplacer("and run it again", "and apply again", "run it again", "apply again",
		"carry on with ", "apply again, or carry on with ", "finish it with ", "apply again, or finish it with ")
)

// sentence words the engine's message for someone who writes HCL.
func sentence(message string) string {
	message = flagOrCommand.ReplaceAllStringFunc(text.Line(message), func(found string) string {
		named := usage.Flag(strings.TrimPrefix(found, "--"))
		if named == usage.Force {
			return "a change of triggers"
		}
		return cmp.Or(attributes[named], found)
	})
	return strings.TrimRight(message, ". ") + "."
}

// misuse returns the argument that an error finds wrong in itself, or "".
func misuse(err error) string {
	wrong, _ := errors.AsType[usage.Error](err)
	return attributes[wrong.Flag]
}

// problem is an error in a form that can be kept in private state.
type problem struct {
	Attribute string `json:"attribute,omitempty"`
	Words     string `json:"words"`
}

func problemOf(err error) *problem { return &problem{misuse(err), sentence(cloud.Explain(err))} }

func (p *problem) report(diags *diag.Diagnostics, summary string) {
	if p.Attribute == "" || p.Attribute == "region" || p.Attribute == "table" {
		diags.AddError(summary, p.Words)
		return
	}
	root, _, _ := strings.Cut(p.Attribute, ".")
	diags.AddAttributeError(path.Root(root), summary, p.Words)
}

// failure says which rollout it was, why it failed, what serves now, and what to do.
func failure(err error, a rollout.Assessment, retry string) *problem {
	p := problemOf(err)
	if stopped, began := errors.AsType[*journal.Error](err); began {
		next := forTerraform.Replace(stopped.Next)
		if stopped.Journal.Blame != "" && stopped.Journal.Status.Finished() {
			next = retry
		}
		p.Words = lines(stopped.Summary, "Serving now: "+cmp.Or(stopped.Journal.Serves, a.Serves, "unknown"), "Next: "+next)
		if details := stopped.Journal.Details; len(details) > 0 {
			p.Words += "\n\n" + sentence("Details: "+strings.Join(details, "; "))
		}
		return p
	}
	next := "fix the cause, and apply again"
	if a.Failed != nil {
		next = retry
	}
	p.Words = lines(cloud.Explain(err), "Serving now: "+cmp.Or(a.Serves, "unknown"), "Next: "+next)
	return p
}

func lines(all ...string) string {
	all = slices.DeleteFunc(all, func(line string) bool { return line == "" })
	for i := range all {
		all[i] = sentence(all[i])
	}
	return strings.Join(all, "\n\n")
}

// warnings are each a summary and its detail.
type warnings [][2]string

func (all warnings) report(diags *diag.Diagnostics) {
	for _, w := range all {
		diags.AddWarning(w[0], w[1])
	}
}

func warningsOf(a rollout.Assessment, retry string) (all warnings) {
	add := func(summary string, detail ...string) { all = append(all, [2]string{summary, lines(detail...)}) }
	for _, note := range a.Notes {
		add("About "+a.Target, note)
	}
	if j := a.Unfinished; j != nil {
		add("A rollout of "+a.Target+" has not ended", fmt.Sprintf("Rollout %s (%s, by %s) is %s", j.ID, j.Kind, j.Operator, j.Status), j.Reason,
			"An apply ends a rollout that an apply began. One from the command line must be ended there: "+j.NextMoves())
	}
	switch refusal := a.Refusal(); {
	case refusal != "":
		add("This version gets no new attempt on "+a.Target, "Why: "+refusal, "Serving now: "+a.Serves, "Next: "+retry)
	case a.Bad != "" && a.Differs != "":
		add("This ships a bad version to "+a.Target+" again", "Why it counts as bad: "+a.Bad)
	}
	return all
}
