package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"sync/atomic"
	"time"

	"rollcall/internal/text"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/config"
	"github.com/aws/aws-sdk-go-v2/credentials/stscreds"
)

// signInWithin leaves a person the time to find their MFA device.
const signInWithin = 5 * time.Minute

func loadAWS(ctx context.Context, region, profile string) (aws.Config, error) {
	return config.LoadDefaultConfig(ctx, config.WithRegion(region), config.WithSharedConfigProfile(profile),
		config.WithAssumeRoleCredentialOptions(func(o *stscreds.AssumeRoleOptions) {
			if o.SerialNumber != nil {
				// The SDK's own 15 minutes are shorter than many rollouts. Every role allows an hour.
				o.Duration, o.TokenProvider = cmp.Or(o.Duration, time.Hour), askOnceForCode(*o.SerialNumber)
			}
		}))
}

// askOnceForCode does not ask again in the middle of a rollout, whose leases would run out while it waited.
func askOnceForCode(device string) func() (string, error) {
	var asked atomic.Bool
	return func() (code string, _ error) {
		if asked.Swap(true) {
			return "", errors.New("the session that the MFA code opened has run out")
		}
		fmt.Fprintln(os.Stderr, text.Line("Enter the MFA code for "+device+":")) // stdout is for results
		if _, err := fmt.Fscan(os.Stdin, &code); err != nil {
			return "", fmt.Errorf("the profile needs an MFA code on standard input: %w", err)
		}
		return code, nil
	}
}
