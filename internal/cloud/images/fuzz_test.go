package images

import (
	"strings"
	"testing"
)

func FuzzParse(f *testing.F) {
	for _, written := range []string{
		"", "nginx", "app:", "app\n", "https://x/app", "registry.test:5000/a/b:V1.0", "app@" + someDigest, "registry.test/app:1@" + someDigest,
		"123456789012.dkr.ecr.eu-west-1.amazonaws.com/team/app:v2", strings.Repeat("a.", 250) + "test/app",
	} {
		f.Add(written)
	}
	f.Fuzz(func(t *testing.T, written string) {
		r, err := Parse(written)
		if err != nil {
			if r != (Reference{}) || strings.ContainsAny(err.Error(), "\n\x1b") {
				t.Fatalf("got %+v with error %q", r, err)
			}
			return
		}
		if s := r.String(); s != written && s != written+":latest" {
			t.Errorf("the spelling changed to %q", s)
		}
		if account, _ := r.InECR(); account != "" && !strings.HasPrefix(written, account+".dkr") {
			t.Errorf("it was taken for account %s's", account)
		}
		// rollcall writes these forms into task definitions, and reads them back.
		for _, form := range []Reference{r, r.Followed(), r.Pinned(someDigest)} {
			if again, err := Parse(form.String()); err != nil || again != form {
				t.Errorf("%s came back as %s, %v", form, again, err)
			}
		}
	})
}
