package acceptance

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/aws/arn"
	"github.com/aws/aws-sdk-go-v2/config"
	"github.com/aws/aws-sdk-go-v2/service/sts"

	"rollcall/internal/cloud"
	"rollcall/internal/tests/acceptance/owned"
	"rollcall/internal/tests/acceptance/probes"
)

// run is one acceptance run. Its working folder is the repository's root.
type run struct {
	Options
	aws    aws.Config
	caller arn.ARN
	// dir holds the programs, and a copy of the configurations.
	dir    string
	stage  stage
	out    io.Writer
	report *report
}

// connect makes no write, and refuses credentials of another account.
func connect(ctx context.Context, o Options, out io.Writer) (*run, error) {
	cfg, err := config.LoadDefaultConfig(ctx)
	if err != nil {
		return nil, err
	}
	if cfg.Region == "" {
		return nil, errors.New("nothing was changed: set AWS_REGION")
	}
	identity, err := sts.NewFromConfig(cfg).GetCallerIdentity(ctx, nil)
	if err != nil {
		return nil, errors.New("nothing was changed: " + cloud.Explain(err))
	}
	if *identity.Account != o.Account {
		return nil, fmt.Errorf("nothing was changed: ACCOUNT is %s, and the credentials are of account %s", o.Account, *identity.Account)
	}
	cfg.Retryer = cloud.PatientRetryer
	caller, err := arn.Parse(*identity.Arn)
	return &run{Options: o, aws: cfg, caller: caller, out: out}, err
}

// Clean removes what earlier runs have left in the region.
func Clean(ctx context.Context, o Options, out io.Writer) error {
	r, err := connect(ctx, o, out)
	if err != nil {
		return err
	}
	return r.clean(ctx)
}

func (r *run) account() owned.Account { return owned.In(r.aws, r.poll()) }

func (r *run) clean(ctx context.Context) error {
	removing := r.account().Remove(ctx, func(gone owned.Resource) { fmt.Fprintln(r.out, "removing the", gone) })
	left, err := r.account().List(ctx)
	for _, resource := range left {
		if resource.Own {
			err = errors.Join(err, fmt.Errorf("the %s is still there", resource))
		} else {
			fmt.Fprintf(r.out, "leaving the %s, which lacks the tag %s=%s\n", resource, owned.Tag, r.aws.Region)
		}
	}
	if err = errors.Join(removing, err); err != nil {
		return fmt.Errorf("%w\nto finish, run `make acceptance-clean ACCOUNT=%s`", err, r.Account)
	}
	fmt.Fprintf(r.out, "Nothing of the acceptance run is left in %s.\n", r.aws.Region)
	return nil
}

// refuseLeftovers keeps Terraform from taking over what it has not made, and two runs from removing each other's resources.
func (r *run) refuseLeftovers(ctx context.Context) error {
	found, err := r.account().List(ctx)
	if err != nil || len(found) == 0 {
		return err
	}
	lines := []string{"nothing was made, because these have names that the run uses:"}
	for _, resource := range found {
		lines = append(lines, "  "+resource.String()+map[bool]string{false: " (not its own)"}[resource.Own])
	}
	if slices.ContainsFunc(found, func(r owned.Resource) bool { return r.Own }) {
		lines = append(lines, "If no other run is under way, run `make acceptance-clean ACCOUNT="+r.Account+"`.")
	}
	if slices.ContainsFunc(found, func(r owned.Resource) bool { return !r.Own }) {
		lines = append(lines, "What is not its own may be of a run in another region. Otherwise remove it yourself, or use another account.")
	}
	return errors.New(strings.Join(lines, "\n"))
}

// Run returns an error if a step has failed. What a probe answers fails nothing.
func Run(ctx context.Context, o Options, out io.Writer) error {
	r, err := connect(ctx, o, out)
	if err != nil {
		return err
	}
	if err := r.refuseLeftovers(ctx); err != nil {
		return err
	}
	if r.dir, err = os.MkdirTemp("", "rollcall-acceptance-"); err != nil {
		return err
	}
	defer func() { _ = os.RemoveAll(r.dir) }() // it is only a temporary folder
	if r.report, err = r.newReport(ctx); err != nil {
		return err
	}
	if err := r.account().Claim(context.WithoutCancel(ctx)); err != nil {
		return err
	}
	if r.step(ctx, "stage", "get the programs", r.prepare) && r.step(ctx, "stage", "make what the stories stand on", r.makeStage) {
		r.runTiers(ctx)
	}
	r.step(context.WithoutCancel(ctx), "clean-up", "remove all that is left", r.clean)
	return r.report.finish(out, ctx.Err() != nil)
}

func (r *run) runTiers(ctx context.Context) {
	if r.has(ec2Tier) {
		r.probe(ctx)
		r.step(ctx, "probes", "remove their hosts", func(ctx context.Context) error { return r.account().RemoveGroup(ctx, probes.Name) })
	}
	for _, t := range r.Tiers {
		for _, s := range t.stories {
			r.tell(ctx, s)
		}
	}
}

func (r *run) probe(ctx context.Context) {
	lab := &probes.Lab{AWS: r.aws, AsHost: r.as(probeRole), Bucket: r.bucket(), Speed: r.Speed}
	for _, p := range probes.All {
		if ctx.Err() != nil {
			return
		}
		finding := lab.Ask(ctx, p)
		fmt.Fprintf(r.out, "probe %s: %s (%s)\n", p.Name, finding.Answer, finding.Seen)
		r.report.addFinding(p, finding)
	}
}

// step reports whether it passed. After Ctrl-C it does nothing.
func (r *run) step(ctx context.Context, part, name string, do func(context.Context) error) bool {
	if ctx.Err() != nil {
		return false
	}
	fmt.Fprintf(r.out, "%s %s: %s\n", time.Now().Format(time.TimeOnly), part, name)
	began := time.Now()
	err := do(ctx)
	if err != nil && ctx.Err() != nil {
		err = errInterrupted
	}
	if err != nil {
		fmt.Fprintf(r.out, "FAILED: %v\n", err)
	}
	r.report.addResult(result{part, name, time.Since(began), err})
	return err == nil
}
