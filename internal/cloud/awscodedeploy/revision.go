package awscodedeploy

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/codedeploy/types"
)

// Revision is a bundle that CodeDeploy can install. The zero Revision is none.
type Revision struct{ location *types.RevisionLocation }

// IsZero reports whether there is no revision.
func (r Revision) IsZero() bool {
	place, _, _ := r.parts()
	return place == ""
}

func (r Revision) parts() (place, version, etag string) {
	switch l := r.location; {
	case l == nil:
	case l.S3Location != nil:
		s3 := l.S3Location
		return "s3://" + aws.ToString(s3.Bucket) + "/" + aws.ToString(s3.Key), aws.ToString(s3.Version), strings.Trim(aws.ToString(s3.ETag), `"`)
	case l.GitHubLocation != nil:
		return aws.ToString(l.GitHubLocation.Repository) + "@" + aws.ToString(l.GitHubLocation.CommitId), "", ""
	case l.AppSpecContent != nil:
		return "appspec:" + aws.ToString(l.AppSpecContent.Sha256), "", ""
	}
	return "", "", ""
}

// Is reports whether both name one bundle. A version or ETag is optional
// wherever it appears, so it counts only if both sides give it.
func (r Revision) Is(other Revision) bool {
	place, version, etag := r.parts()
	otherPlace, otherVersion, otherETag := other.parts()
	agree := func(a, b string) bool { return a == b || a == "" || b == "" }
	return place != "" && place == otherPlace && agree(version, otherVersion) && agree(etag, otherETag)
}

// Fingerprint is a short stand-in for records, where a key of 1,024 bytes would not do.
func (r Revision) Fingerprint() string {
	place, version, etag := r.parts()
	if place == "" {
		return ""
	}
	sum := sha256.Sum256(fmt.Appendf(nil, "%q%q%q", place, version, etag))
	return hex.EncodeToString(sum[:6])
}

func (r Revision) String() string {
	place, _, _ := r.parts()
	return place
}
