package s3artifact

import (
	"strings"
	"testing"
)

func FuzzParsePointer(f *testing.F) {
	for _, value := range []string{
		"", "null", "s3://zips/a.zip", `{"bucket":"zips"}`, `{"bucket":"Zips/x","key":"a"}`, `{"bucket":"zips","key":"a","key":1}`,
		`{"bucket":"zips","key":"api/0a1b.zip"}`, "\ufeff" + `{"key":"a <&> \u00e9\n","bucket":"zips","version":"1"}` + "\r\n",
	} {
		f.Add(value)
	}
	f.Fuzz(func(t *testing.T, value string) {
		a, err := ParsePointer(value)
		if err != nil {
			if a != (Artifact{}) || strings.ContainsAny(err.Error(), "\n\x1b") {
				t.Fatalf("got %+v with error %q", a, err)
			}
			return
		}
		// A hash or a version must come from S3, never from the pointer's say-so.
		if a.Key == "" || a.Bucket == "" || strings.ContainsAny(a.Bucket, "/:@ \n") || a.SHA256 != "" || a.Version != "" {
			t.Errorf("took %#v", a)
		}
		if again, err := ParsePointer(a.Pointer()); err != nil || again != a {
			t.Errorf("%#v came back as %#v, %v", a, again, err)
		}
	})
}
