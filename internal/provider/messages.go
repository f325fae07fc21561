package provider

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/hashicorp/terraform-plugin-framework/diag"
	"github.com/hashicorp/terraform-plugin-framework/path"

	"rollcall/internal/cloud"
	"rollcall/internal/cloud/images"
	"rollcall/internal/rollout"
	"rollcall/internal/rollout/journal"
	"rollcall/internal/rollout/record"
	"rollcall/internal/text"
	"rollcall/internal/usage"
)

// attributes gives the argument for each flag that the engine's advice may name.
var attributes = usage.Naming{
	usage.Region: "region", usage.Table: "table", usage.Timeout: "timeout", usage.Bake: "bake", usage.Alarm: "alarms",
	usage.Retry: "retry", usage.Check: "check", usage.Approve: "approve",
	usage.AllowEmpty: "allow_empty", usage.AllowNoRevision: "allow_no_revision",
	usage.App: "application", usage.Group: "group", usage.Revision: "revision",
	usage.Cluster: "cluster", usage.Service: "service", usage.TaskDefinition: "task_definition",
	usage.RaiseMax: "fresh_hosts.raise_max", usage.MoveOthers: "fresh_hosts.move_others", usage.BatchSize: "fresh_hosts.batch_size",
	usage.AllowOutage: "fresh_hosts.allow_outage", usage.ScalingGroup: "scaling_group", usage.TemplateVersion: "launch_template_version",
	usage.Environment: "environment", usage.Replaces: "replaces", usage.Queue: "queues",
	usage.Canary: "canary_job_definition", usage.AllowFullQueue: "allow_full_queue",
	usage.Function: "function", usage.Alias: "alias", usage.Bucket: "bucket", usage.Source: "source", usage.Label: "label",
	usage.Exclude: "exclude", usage.SmokePayload: "smoke_payload", usage.Shift: "shift",
	usage.PreDeploy: "pre_deploy.command", usage.PreDeployContainer: "pre_deploy.container",
	usage.Image: "image", usage.KeepVersions: "keep_versions", usage.SSE: "sse", usage.SSEKey: "sse_kms_key_id",
}

// explain words an error for someone who writes HCL.
func explain(err error) string { return attributes.Within(cloud.Explain(err), err) }

func sentence(message string) string { return strings.TrimRight(text.Line(message), ". ") + "." }

func lines(all ...string) string {
	all = slices.DeleteFunc(all, func(line string) bool { return line == "" })
	for i := range all {
		all[i] = sentence(all[i])
	}
	return strings.Join(all, "\n\n")
}

// naming adds the arguments that a resource calls otherwise than the rest do.
func naming(own usage.Naming) usage.Naming {
	all := maps.Clone(attributes)
	maps.Copy(all, own)
	return all
}

// misuse returns the argument that an error finds wrong in itself, or "".
func misuse(err error, own usage.Naming) string {
	wrong, _ := errors.AsType[usage.Error](err)
	return naming(own)[wrong.Flag]
}

func (b *base) report(diags *diag.Diagnostics, summary string, err error) {
	reportAt(diags, misuse(err, b.names), summary, sentence(naming(b.names).Within(cloud.Explain(err), err)))
}

func reportAt(diags *diag.Diagnostics, attribute, summary, detail string) {
	if attribute == "" || attribute == "region" || attribute == "table" {
		diags.AddError(summary, detail)
		return
	}
	root, _, _ := strings.Cut(attribute, ".")
	diags.AddAttributeError(path.Root(root), summary, detail)
}

func rejection(a rollout.Assessment) *rollout.RejectedError {
	return &rollout.RejectedError{Intent: journal.Intent{Target: a.Target}, Serving: a.Serving, Decision: a.Decision}
}

const findTheTable = "check the provider's table and region, or restore the table"

func afterRejection(r *rollout.RejectedError) string {
	all, next := r.Decision.Rejections, "ship a fix, or go back to what serves"
	if slices.ContainsFunc(all, func(j record.Rejection) bool { return j.Why == record.Forgotten }) {
		return fmt.Sprintf("%s. If it is lost for good, nothing ships until you set retry = %q", findTheTable, r.Retry())
	}
	ofAnImage := func(j record.Rejection) bool {
		return j.Change.Code != nil && images.IsDigest(j.Change.Code[0].Digest)
	}
	if slices.ContainsFunc(all, ofAnImage) {
		next += ", which includes putting back a tag that has moved"
	}
	return fmt.Sprintf("%s. To try this version again, set retry = %q", cmp.Or(r.TakeBack(), next), r.Retry())
}

// failure says which rollout it was, why it failed, what serves now, and what to do.
func failure(err error, a rollout.Assessment, names usage.Naming) string {
	why, serves, next, details := names.Within(cloud.Explain(err), err), a.Serving, "fix the cause, and apply again", ""
	var lasting, log string
	if stopped, began := errors.AsType[*journal.Error](err); began {
		j := stopped.Journal
		why, serves = names.Within(stopped.Summary, err), cmp.Or(j.Serves, serves)
		switch {
		case j.Status.Finished() && a.Decision.Rejections != nil:
			next = afterRejection(rejection(a))
		case j.Status == journal.Abandoned:
			next = "if it is still wanted, apply again"
		case j.AsksForAbort():
			next = j.NextMoves()
		case !j.Status.Finished():
			next = "apply again, or " + j.NextMoves()
		case j.Status == journal.Aborted:
			next = "ask " + j.StoppedBy + " before you apply again"
		}
		if len(j.Details) > 0 {
			details = "Details: " + strings.Join(j.Details, "; ")
		}
		if j.Lasting != "" {
			lasting = "Note: " + j.Lasting
		}
		log = quoteLog(stopped.Log)
	}
	if rejected, found := errors.AsType[*rollout.RejectedError](err); found {
		why, next = rejected.Why(), afterRejection(rejected)
	}
	if errors.Is(err, rollout.ErrStalePlan) {
		next = "make a new plan, with a refresh, and review it"
	}
	return lines(why, lasting, "Serving now: "+cmp.Or(serves, "unknown"), "Next: "+next, details) + log
}

// quoteLog indents each line, so that Terraform does not wrap it.
func quoteLog(log journal.Excerpt) string {
	switch {
	case log.Title == "":
		return ""
	case log.Lines == nil:
		return "\n\n" + sentence(log.Title)
	}
	words := "\n\n" + text.Line(log.Title) + ":"
	for _, line := range log.Lines {
		words += "\n  | " + text.Line(strings.TrimRight(line, "\r\n"))
	}
	return words
}

// warnings are each a summary and its detail.
type warnings [][2]string

func (all *warnings) add(summary string, detail ...string) {
	*all = append(*all, [2]string{summary, lines(detail...)})
}

func (all warnings) report(diags *diag.Diagnostics) {
	for _, w := range all {
		diags.AddWarning(w[0], w[1])
	}
}

func cannotTell(err error) (all warnings) {
	all.add("rollcall cannot tell what this calls for", explain(err), "An apply looks again, and fails unless all is in place")
	return all
}

func warningsOf(a rollout.Assessment) (all warnings) {
	for _, doubt := range a.Doubts {
		all.add("About "+a.Target, doubt)
	}
	if j := a.Unfinished; j != nil {
		next := "The apply finishes it if it is still wanted, and otherwise undoes it"
		if j.Owner != journal.Terraform || j.AsksForAbort() {
			next = "It must be ended on the command line: " + j.NextMoves()
		}
		stands := fmt.Sprintf("Rollout %s (%s, by %s) is %s", j.ID, j.Kind, j.Operator, j.Status)
		all.add("A rollout of "+a.Target+" has not ended", stands, j.Reason, next)
	}
	rejected := rejection(a)
	switch {
	case a.Decision.Action == record.Withhold:
		all.add(a.Target+" stays rolled back", "Why: "+rejected.Why(), "Serving now: "+a.Serving, "Next: "+afterRejection(rejected))
	case a.Decision.Action == record.Reject:
		all.add("The apply will refuse this version of "+a.Target, "Why: "+rejected.Why(), "Serving now: "+a.Serving,
			"Next: unless the same apply changes it, "+afterRejection(rejected))
	case a.Decision.Lifts != nil:
		all.add("This tries a rejected version of "+a.Target+" again", "retry overrules rollout "+rejected.Retry())
	case a.Forgotten != "":
		all.add("The table lacks the last rollout of "+a.Target,
			fmt.Sprintf("It may have lost rejections too, so nothing ships until you set retry = %q", a.Forgotten),
			"Next: "+findTheTable)
	}
	return all
}
