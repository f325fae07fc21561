package terraformtest

import (
	"fmt"
	"slices"
	"strings"

	"github.com/hashicorp/terraform-plugin-go/tfprotov6"
)

// Result is how a command ended.
type Result struct {
	Errors, Warnings []*tfprotov6.Diagnostic
	// NoChanges says that a plan was empty, or that an apply had nothing to do.
	NoChanges bool
	// Inconsistent says that Terraform failed the apply, because the provider's second plan departed from its first.
	Inconsistent bool
	// Stale says that Terraform refused a saved plan, because the state has changed since.
	Stale bool
}

// Failed reports whether Terraform would exit 1.
func (r Result) Failed() bool { return len(r.Errors) > 0 }

// String has a line for each diagnostic, which starts with ERROR or WARNING, and then "no changes" if there are none.
func (r Result) String() string {
	var said strings.Builder
	for _, d := range slices.Concat(r.Warnings, r.Errors) {
		fmt.Fprintf(&said, "%s %s: %s: %s\n", d.Severity, d.Attribute, d.Summary, d.Detail)
	}
	if r.NoChanges {
		said.WriteString("no changes")
	}
	return said.String()
}

// Then is the result of a plan and its apply together.
func (r Result) Then(next Result) Result {
	next.Errors = slices.Concat(r.Errors, next.Errors)
	next.Warnings = slices.Concat(r.Warnings, next.Warnings)
	return next
}

func (r *Result) add(diagnostics []*tfprotov6.Diagnostic) {
	for _, d := range diagnostics {
		if d.Severity == tfprotov6.DiagnosticSeverityError {
			r.Errors = append(slices.Clip(r.Errors), d)
		} else {
			r.Warnings = append(slices.Clip(r.Warnings), d)
		}
	}
}

// refuse adds an error of Terraform's own.
func (r *Result) refuse(summary string, details ...string) {
	r.add([]*tfprotov6.Diagnostic{{Severity: tfprotov6.DiagnosticSeverityError, Summary: summary, Detail: strings.Join(details, "; ")}})
}

// Expect requires each phrase in a Result's or a Plan's words, and no error unless a phrase is ERROR.
func (tf *Terraform) Expect(result fmt.Stringer, phrases ...string) {
	tf.T.Helper()
	said := result.String()
	if strings.Contains(said, "ERROR") && !slices.Contains(phrases, "ERROR") {
		tf.T.Fatal(said)
	}
	for _, phrase := range phrases {
		if !strings.Contains(said, phrase) {
			tf.T.Fatalf("want %q in:\n%s", phrase, said)
		}
	}
}
