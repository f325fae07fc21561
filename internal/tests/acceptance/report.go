package acceptance

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"regexp"
	"slices"
	"strings"
	"time"

	"rollcall/internal/cloud"
	"rollcall/internal/shell"
	"rollcall/internal/tests/acceptance/probes"
	"rollcall/internal/text"
)

var errInterrupted = errors.New("interrupted")

type result struct {
	part, step string
	took       time.Duration
	err        error
}

// report is written again after each step, so that a kill leaves what was learnt.
type report struct {
	path     string
	about    []string
	private  []string
	results  []result
	findings []string
	verdict  string
	// trouble is why the last write failed.
	trouble error
}

// newReport writes it once, so that a bad path or a missing program stops the run before it has made anything.
func (r *run) newReport(ctx context.Context) (*report, error) {
	terraform, err := r.execute(ctx, ".", nil, r.Terraform, "version", "-json")
	if err != nil {
		return nil, fmt.Errorf("nothing was made: install Terraform or OpenTofu, or name it in TERRAFORM: %w", err)
	}
	commit, _ := shell.Run(ctx, "git describe --tags --always --dirty 2>/dev/null", nil) // an archive has none
	if r.Release != "" {
		commit = strings.TrimSpace(commit) + ", with programs that were built before"
	}
	credentials, err := r.aws.Credentials.Retrieve(ctx)
	if err != nil {
		return nil, err
	}
	var names []string
	for _, t := range r.Tiers {
		names = append(names, t.Name)
	}
	endpoint := "AWS's own"
	if r.aws.BaseEndpoint != nil || r.Speed != 1 {
		endpoint = "overridden, so this may say nothing about AWS"
	}
	home, _ := os.UserHomeDir()
	host, _ := os.Hostname()
	rep := &report{
		path: r.Report, verdict: "unfinished",
		about: []string{
			"Began: " + time.Now().UTC().Format(time.DateTime) + " UTC", "rollcall: " + strings.TrimSpace(commit),
			"Program: " + cloud.LastPart(r.Terraform) + " " + versionNumber.FindString(terraform),
			"Region: " + r.aws.Region, "Endpoints: " + endpoint, "Tiers: " + strings.Join(names, ", "),
		},
		private: []string{credentials.SecretAccessKey, credentials.SessionToken, credentials.AccessKeyID, r.caller.Resource, home, host},
	}
	rep.write()
	return rep, rep.trouble
}

var versionNumber = regexp.MustCompile(`\d+\.\d+\.\d+`)

func (r *report) addResult(res result) {
	r.results = append(r.results, res)
	r.write()
}

func (r *report) addFinding(p probes.Probe, f probes.Finding) {
	r.findings = append(r.findings, row(p.Name, p.Question, "**"+string(f.Answer)+"**", f.Seen, p.Switch))
	r.write()
}

func row(cells ...string) string {
	for i, cell := range cells {
		cells[i] = strings.ReplaceAll(text.Line(cell), "|", `\|`)
	}
	return "| " + strings.Join(cells, " | ") + " |"
}

func (r *report) write() {
	lines := []string{"# rollcall acceptance run: " + r.verdict, ""}
	for _, fact := range r.about {
		lines = append(lines, "- "+fact)
	}
	lines = append(lines, "", "## Steps", "", "| Part | Step | Result | Time |", "|---|---|---|---|")
	var failures []string
	for _, res := range r.results {
		outcome := "passed"
		if res.err != nil {
			outcome = "**failed**"
			indented := "    " + strings.ReplaceAll(strings.TrimSpace(res.err.Error()), "\n", "\n    ")
			failures = append(failures, "", "## Failed: "+res.part+", "+res.step, "", indented)
		}
		lines = append(lines, row(res.part, res.step, outcome, res.took.Round(time.Second).String()))
	}
	if len(r.findings) > 0 {
		lines = append(lines, "", "## Probes", "", "| Probe | Question | Answer | Seen | Sandbox switch for a yes |", "|---|---|---|---|---|")
	}
	page := strings.Join(slices.Concat(lines, r.findings, failures), "\n") + "\n"
	r.trouble = os.WriteFile(r.path, []byte(redact(page, r.private)), 0o600)
}

func (r *report) finish(out io.Writer, interrupted bool) error {
	var err error
	switch r.verdict = "passed"; {
	case interrupted:
		r.verdict, err = "interrupted", errInterrupted
	case slices.ContainsFunc(r.results, func(res result) bool { return res.err != nil }):
		r.verdict, err = "failed", errors.New("a step has failed")
	}
	if r.write(); r.trouble != nil {
		return errors.Join(err, r.trouble)
	}
	fmt.Fprintf(out, "Result: %s. The report is %s.\n", r.verdict, r.path)
	return err
}

// identifying matches what names an account or a person, or opens something, wherever an error may quote it.
var identifying = regexp.MustCompile(strings.Join([]string{
	`\d{12,}`,
	`\b(?:AKIA|ASIA|AROA|AIDA|AIPA)[A-Z0-9]{12,}`,
	`\b(?:user|assumed-role/AWSReservedSSO[^/\s]*)/[^\s"]+`,
	`(?i:X-Amz-(?:Credential|Security-Token|Signature))=[^&\s"]+`,
	`[A-Za-z0-9+_=-]{100,}`, // an encoded authorization failure, or a token
}, "|"))

func redact(page string, private []string) string {
	const hidden, tooCommon = "[hidden]", 4
	for _, value := range private {
		if len(value) > tooCommon {
			page = strings.ReplaceAll(page, value, hidden)
		}
	}
	return identifying.ReplaceAllString(page, hidden)
}
