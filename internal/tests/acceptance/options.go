// Package acceptance applies the examples to an AWS account, judges them by what AWS says, and reports.
// It is run by `make acceptance`, and is in none of the programs.
package acceptance

import (
	"cmp"
	"errors"
	"fmt"
	"os/exec"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
)

// Options are the variables that make passes on.
type Options struct {
	Account string
	Tiers   []Tier
	// Terraform is the program: terraform or tofu.
	Terraform string
	Report    string
	// Release is a folder that `make dist` has filled. If it is empty, the run builds one.
	Release string
	// Images are two that serve HTTP on port 80, and can run true and false.
	Images [2]string
	// ProviderMirror, if set, is a filesystem mirror that has the AWS provider.
	ProviderMirror string
	// Speed is how much faster than AWS the account works. It is 1 but for a stand-in.
	Speed time.Duration
}

// ErrNoAccount stops a run that has been told no account.
var ErrNoAccount = errors.New("nothing was made: to go ahead, name the account, as in ACCOUNT=123456789012")

var accountID = regexp.MustCompile(`^\d{12}$`)

// ReadOptions returns ErrNoAccount only with options that are otherwise whole.
func ReadOptions(getenv func(string) string) (Options, error) {
	list := func(name, byDefault string) []string {
		return strings.Fields(strings.ReplaceAll(cmp.Or(strings.TrimSpace(getenv(name)), byDefault), ",", " "))
	}
	o := Options{
		// The console shows an id with dashes.
		Account:   strings.ReplaceAll(strings.TrimSpace(getenv("ACCOUNT")), "-", ""),
		Terraform: cmp.Or(getenv("TERRAFORM"), installed("terraform"), "tofu"),
		Report:    cmp.Or(getenv("REPORT"), "acceptance-report.md"),
		Release:   getenv("RELEASE"), ProviderMirror: getenv("PROVIDER_MIRROR"),
	}
	var err error
	if o.Tiers, err = tiersNamed(list("TIERS", "lambda fargate ec2")); err != nil {
		return o, err
	}
	images := list("IMAGES", "nginx:1.27 nginx:1.28")
	if len(images) != len(o.Images) || images[0] == images[1] {
		return o, fmt.Errorf("IMAGES must name two different images, and is %q", getenv("IMAGES"))
	}
	copy(o.Images[:], images)
	speed, err := strconv.Atoi(cmp.Or(getenv("STAND_IN_SPEED"), "1"))
	switch o.Speed = time.Duration(speed); {
	case err != nil || speed < 1:
		return o, fmt.Errorf("STAND_IN_SPEED must be a whole number above 0, and is %q", getenv("STAND_IN_SPEED"))
	case o.Account == "":
		return o, ErrNoAccount
	case !accountID.MatchString(o.Account):
		return o, fmt.Errorf("nothing was changed: ACCOUNT must be 12 digits, and is %q", getenv("ACCOUNT"))
	}
	return o, nil
}

func installed(program string) string {
	if _, err := exec.LookPath(program); err != nil {
		return ""
	}
	return program
}

func (o Options) has(name string) bool {
	return slices.ContainsFunc(o.Tiers, func(t Tier) bool { return t.Name == name })
}

func (o Options) poll() time.Duration { return 5 * time.Second / o.Speed }
