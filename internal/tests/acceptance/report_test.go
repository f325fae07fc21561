package acceptance

import (
	"strings"
	"testing"
)

func TestAReportHidesWhatNamesAnAccountOrOpensIt(t *testing.T) {
	for said, secret := range map[string]string{
		"the bucket rollcall-acc-123456789012-us-east-1 is not empty":                            "123456789012",
		"User: arn:aws:iam::1:user/team/someone@example.com is not authorized":                   "someone",
		"arn:aws:sts::1:assumed-role/AWSReservedSSO_Admin_0f/someone is not authorized":          "someone",
		"the key ASIAEXAMPLEEXAMPLE00 is not valid":                                              "EXAMPLE",
		`Get "https://b.s3.example/k?X-Amz-Security-Token=to%2Fken&x=1" is not valid`:            "ken",
		"Encoded authorization failure message: " + strings.Repeat("Zx_9", 40) + " is not valid": "Zx_9",
		"the secret se/cr+et is not valid":                                                       "se/cr+et",
	} {
		if got := redact(said, []string{"se/cr+et", "", "is"}); strings.Contains(strings.ReplaceAll(got, "Token", ""), secret) || !strings.Contains(got, " is not ") {
			t.Errorf("%q has become %q", said, got)
		}
	}
}
