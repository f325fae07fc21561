package main

import (
	"github.com/aws/aws-sdk-go-v2/aws/arn"
	"github.com/spf13/pflag"
)

// checkRegion refuses a flag that gives an ARN of another region. Only the name is
// taken from an ARN, and a namesake in this region must not be changed in its place.
func checkRegion(flags *pflag.FlagSet, region string) (err error) {
	flags.Visit(func(f *pflag.Flag) {
		if given, unparsed := arn.Parse(f.Value.String()); unparsed == nil && given.Region != "" && given.Region != region {
			err = usagef("--%s is in %s, but the region in use is %s: pass --region %[2]s", f.Name, given.Region, region)
		}
	})
	return err
}
