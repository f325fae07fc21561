package awscodedeploy

import (
	"errors"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/codedeploy/types"

	"rollcall/internal/cloud/s3artifact"
)

// Bundle is a revision for EC2, in a form that can be stored. It is in S3, or else on GitHub.
type Bundle struct {
	Bucket  string           `json:"bucket,omitempty"`
	Key     string           `json:"key,omitempty"`
	Type    types.BundleType `json:"type,omitempty"`
	Version string           `json:"version,omitempty"`
	ETag    string           `json:"etag,omitempty"`

	Repository string `json:"repository,omitempty"`
	Commit     string `json:"commit,omitempty"`
}

const maxKey = 1024

var bundleTypes = map[string]types.BundleType{
	".zip": types.BundleTypeZip, ".tar": types.BundleTypeTar, ".tgz": types.BundleTypeTarGZip, ".tar.gz": types.BundleTypeTarGZip,
}

// ParseBundle reads s3://BUCKET/KEY, which may end in ?versionId=VERSION. Its error reads on from the name of a flag.
func ParseBundle(written string) (Bundle, error) {
	url, version, versioned := strings.Cut(written, "?versionId=")
	at, isURL := s3artifact.ParseURL(url)
	if !isURL || len(at.Key) > maxKey || len(version) > maxKey || (versioned && version == "") {
		return Bundle{}, errors.New("must be s3://BUCKET/KEY, perhaps with ?versionId=VERSION after it")
	}
	for ending, kind := range bundleTypes {
		if strings.HasSuffix(strings.ToLower(at.Key), ending) {
			return Bundle{Bucket: at.Bucket, Key: at.Key, Type: kind, Version: version}, nil
		}
	}
	return Bundle{}, errors.New("has no known bundle type: its key must end in .zip, .tar, .tgz or .tar.gz")
}

// Bundle is zero for a revision that is none.
func (r Revision) Bundle() Bundle {
	switch l := r.location; {
	case l == nil:
	case l.S3Location != nil:
		s3 := l.S3Location
		_, version, etag := r.parts()
		return Bundle{Bucket: aws.ToString(s3.Bucket), Key: aws.ToString(s3.Key), Type: s3.BundleType, Version: version, ETag: etag}
	case l.GitHubLocation != nil:
		return Bundle{Repository: aws.ToString(l.GitHubLocation.Repository), Commit: aws.ToString(l.GitHubLocation.CommitId)}
	}
	return Bundle{}
}

// Revision is the bundle as CodeDeploy takes it.
func (b Bundle) Revision() Revision {
	if b.Repository != "" {
		at := &types.GitHubLocation{Repository: &b.Repository, CommitId: &b.Commit}
		return Revision{&types.RevisionLocation{RevisionType: types.RevisionLocationTypeGitHub, GitHubLocation: at}}
	}
	if b.Key == "" {
		return Revision{}
	}
	at := &types.S3Location{Bucket: &b.Bucket, Key: &b.Key, BundleType: b.Type}
	if b.Version != "" {
		at.Version = &b.Version
	}
	if b.ETag != "" {
		at.ETag = &b.ETag
	}
	return Revision{&types.RevisionLocation{RevisionType: types.RevisionLocationTypeS3, S3Location: at}}
}

func (b Bundle) String() string { return b.Revision().String() }
