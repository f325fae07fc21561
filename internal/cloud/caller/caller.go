// Package caller checks that the ARNs which a user gives belong to the account that
// the credentials lead to. rollcall goes on to use only an ARN's name, and must not
// change a resource of that name here in place of the one that was meant.
package caller

import (
	"context"
	"fmt"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/aws/arn"
	"github.com/aws/aws-sdk-go-v2/service/sts"

	"rollcall/internal/cloud"
	"rollcall/internal/usage"
)

// Place is where resources are. An empty field stands for any.
type Place struct{ Partition, Region, Account string }

// Check refuses the names that are ARNs of another place than cfg's, or of the wrong
// kind of resource. If there is an ARN, it asks STS, which needs no permission.
func Check(ctx context.Context, cfg aws.Config, names ...cloud.Name) error {
	anyARN, err := Place{Region: cfg.Region}.check(names)
	if !anyARN || err != nil {
		return err
	}
	out, err := sts.NewFromConfig(cfg).GetCallerIdentity(ctx, nil)
	if err != nil {
		return fmt.Errorf("find the account in use, to check an ARN against it: %w", err)
	}
	self, err := arn.Parse(aws.ToString(out.Arn))
	if err != nil {
		return fmt.Errorf("STS gave the caller as %q: %w", aws.ToString(out.Arn), err)
	}
	return Place{self.Partition, cfg.Region, self.AccountID}.Check(names...)
}

// Check is the package's Check for a place that is already known.
func (p Place) Check(names ...cloud.Name) error {
	_, err := p.check(names)
	return err
}

func (p Place) check(names []cloud.Name) (anyARN bool, _ error) {
	differs := func(got, want string) bool { return want != "" && got != "" && got != want } // a role has no region
	for _, n := range names {
		if !strings.HasPrefix(n.Written, "arn:") {
			continue
		}
		anyARN = true
		switch given, err := arn.Parse(n.Written); {
		case err != nil || !strings.HasPrefix(given.Service+":"+given.Resource, string(n.Kind)):
			return true, usage.Errorf("%s: %.300q is not the ARN of %s", n.Flag, n.Written, n.Kind.Noun())
		case differs(given.Region, p.Region):
			return true, usage.Errorf("%s is in %s, but the region in use is %s: pass %s %[2]s", n.Flag, given.Region, p.Region, usage.Region)
		case differs(given.Partition, p.Partition):
			return true, usage.Errorf("%s is in the partition %s, but the one in use is %s", n.Flag, given.Partition, p.Partition)
		case differs(given.AccountID, p.Account):
			return true, usage.Errorf("%s is in account %s, but the account in use is %s: use credentials for the first",
				n.Flag, given.AccountID, p.Account)
		}
	}
	return anyARN, nil
}
