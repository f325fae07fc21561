package images

import (
	"strings"
	"testing"
)

var someDigest = "sha256:" + strings.Repeat("a", 64)

func TestParse(t *testing.T) {
	for written, want := range map[string][3]string{
		"nginx":                             {"nginx", "latest", ""},
		"registry.test:5000/a/b":            {"registry.test:5000/a/b", "latest", ""},
		"registry.test:5000/a/b:V1.0":       {"registry.test:5000/a/b", "V1.0", ""},
		"app@" + someDigest:                 {"app", "", someDigest},
		"registry.test/app:1@" + someDigest: {"registry.test/app", "1", someDigest},
	} {
		if r, err := Parse(written); err != nil || [3]string{r.Name, r.Tag, r.Digest} != want {
			t.Errorf("%s: got %+v, %v", written, r, err)
		}
	}
	for _, written := range []string{
		"", "App", "app:", "app@sha256:abc", "a b", "https://x/app", "app:-x", "app\n", strings.Repeat("a", 600),
	} {
		if _, err := Parse(written); err == nil {
			t.Errorf("took %q", written)
		}
	}
}

func TestECRHosts(t *testing.T) {
	for host, want := range map[string]string{
		"123456789012.dkr.ecr.eu-west-1.amazonaws.com":           "123456789012 eu-west-1",
		"123456789012.dkr.ecr.cn-north-1.amazonaws.com.cn":       "123456789012 cn-north-1",
		"123456789012.dkr.ecr-fips.us-east-1.amazonaws.com":      "123456789012 us-east-1",
		"123456789012.dkr-ecr.us-west-2.on.aws":                  "123456789012 us-west-2",
		"public.ecr.aws":                                         " ",
		"123456789012.dkr.ecr.eu-west-1.amazonaws.com.evil.test": " ",
	} {
		r, err := Parse(host + "/team/app")
		if account, region := r.InECR(); err != nil || account+" "+region != want {
			t.Errorf("%s: got %q, %q, %v", host, account, region, err)
		}
	}
}
