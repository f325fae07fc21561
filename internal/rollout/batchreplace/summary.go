package batchreplace

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"rollcall/internal/cloud/awsbatch"
	"rollcall/internal/rollout/journal"
	"rollcall/internal/usage"
)

func (w *work) summary(v view, blue awsbatch.Environment, movedTemplates []string) (s journal.Summary) {
	note := func(format string, args ...any) { s.Notes = append(s.Notes, fmt.Sprintf(format, args...)) }
	old := blue.Resources.AMIs()[0]
	if w.AMI != "" {
		s.From, s.To = cmp.Or(old, noAMI), w.AMI
	}
	if values := w.forTerraform(blue); len(values) > 0 {
		note("before the next apply, Terraform must hold: %s", strings.Join(values, "; "))
	}
	if w.Green == "" {
		return s
	}
	for _, q := range v.queuesOf(blue.Name) {
		if q.Order.Full() {
			note("the queue %s has no room for a fourth environment, so its other two carry its jobs during each drain", q.Name)
		}
	}
	if newImage := w.AMI != "" || w.Force || movedTemplates != nil; newImage && w.Canary == "" {
		s.Warnings = []string{fmt.Sprintf("without %s, nothing proves that instances of %s can run a job. "+
			"If they cannot, jobs will stay RUNNABLE, and the old environment will be gone", usage.Canary, cmp.Or(w.AMI, "the copy"))}
	}
	if cmp.Or(w.AMI, old) == "" {
		note("%s names no AMI, so its copy gets the launch template's or Batch's present default", blue.Name)
	}
	s.Notes = append(s.Notes, movedTemplates...)
	return s
}

// forTerraform lists the arguments that would otherwise show as drift.
func (w *work) forTerraform(blue awsbatch.Environment) (values []string) {
	if w.Green != "" && w.KeepNewName {
		values = append(values, fmt.Sprintf("the name %q, imported in place of %s", w.Green, blue.Name))
	}
	if w.AMI != "" && w.Parameter == "" {
		argument := "ec2_configuration.image_id_override"
		if blue.Resources.UsesImageID() {
			argument = "image_id"
		}
		values = append(values, fmt.Sprintf("compute_resources.%s = %q", argument, w.AMI))
	}
	if len(w.InstanceTags) > 0 {
		values = append(values, "compute_resources.tags = "+hcl(awsbatch.Merged(blue.Resources.Tags, w.InstanceTags)))
	}
	if len(w.Tags) > 0 {
		values = append(values, "tags = "+hcl(awsbatch.Merged(blue.Tags, w.Tags)))
	}
	return values
}

// hcl writes a map so that Terraform reads no template in it.
func hcl(tags map[string]string) string {
	var pairs []string
	for _, key := range slices.Sorted(maps.Keys(tags)) {
		pairs = append(pairs, fmt.Sprintf("%q = %q", key, tags[key]))
	}
	return strings.NewReplacer("${", "$${", "%{", "%%{").Replace("{ " + strings.Join(pairs, ", ") + " }")
}
