// Package s3artifact keeps Lambda zips in S3. It can create an object, and can
// neither replace nor delete one.
package s3artifact

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"regexp"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	v4 "github.com/aws/aws-sdk-go-v2/aws/signer/v4"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/aws-sdk-go-v2/service/s3/types"

	"rollcall/internal/cloud"
	"rollcall/internal/text"
)

// TransferTime bounds the upload or download of one zip.
const TransferTime = 30 * time.Minute

// Artifact is a zip in S3.
type Artifact struct {
	Bucket string `json:"bucket"`
	Key    string `json:"key"`
	// Version is set only in a versioned bucket.
	Version string `json:"version,omitempty"`
	// SHA256 is in base64, as Lambda gives it.
	SHA256 string `json:"sha256,omitempty"`
}

// Named returns the place for a function's zip of this hash.
func Named(bucket, function, sha string) Artifact {
	raw, _ := base64.StdEncoding.DecodeString(sha) // a bad hash fails the upload's own check
	return Artifact{Bucket: bucket, Key: fmt.Sprintf("%s/%x.zip", function, raw), SHA256: sha}
}

// Hash gives a SHA-256 in the form that S3 and Lambda use.
func Hash(sum []byte) string { return base64.StdEncoding.EncodeToString(sum) }

// Short abbreviates a hash for people, in the hexadecimal of the keys.
func Short(sha string) string {
	raw, _ := base64.StdEncoding.DecodeString(sha) // whatever it decodes will do
	return cmp.Or(text.Head(fmt.Sprintf("%x", raw), 12), "none")
}

func (a Artifact) String() string { return "s3://" + a.Bucket + "/" + a.Key }

// Pointer is the value of the parameter that Terraform reads.
func (a Artifact) Pointer() string {
	value, _ := json.Marshal(Artifact{Bucket: a.Bucket, Key: a.Key}) // strings always encode
	return string(value)
}

var bucketName = regexp.MustCompile(`^[a-z0-9][a-z0-9.-]{1,61}[a-z0-9]$`)

// IsBucket reports whether s can name a bucket.
func IsBucket(s string) bool { return bucketName.MatchString(s) }

// ParsePointer reads a parameter's value.
func ParsePointer(value string) (Artifact, error) {
	var p struct{ Bucket, Key string }
	if json.Unmarshal([]byte(strings.TrimPrefix(value, "\ufeff")), &p) != nil || !IsBucket(p.Bucket) || p.Key == "" || len(p.Key) > 1024 {
		return Artifact{}, fmt.Errorf(`%q is not the expected JSON, {"bucket":"…","key":"…"}`, text.Head(value, 100))
	}
	return Artifact{Bucket: p.Bucket, Key: p.Key}, nil
}

// Client calls S3.
type Client struct{ api *s3.Client }

// New makes no call.
func New(cfg aws.Config) *Client {
	return &Client{s3.NewFromConfig(cfg, func(o *s3.Options) {
		o.UsePathStyle = o.BaseEndpoint != nil // a bucket's name cannot go in front of any host
		o.ResponseChecksumValidation = aws.ResponseChecksumValidationWhenRequired
	})}
}

// ErrMissing means that there is no such object.
var ErrMissing = errors.New("it does not exist")

// Inspect returns the artifact with its hash and version as S3 has them. An object
// that others uploaded may have no checksum, and is then read whole.
func (c *Client) Inspect(ctx context.Context, a Artifact) (Artifact, error) {
	var version *string
	if a.Version != "" {
		version = &a.Version
	}
	head, err := c.api.HeadObject(ctx, &s3.HeadObjectInput{
		Bucket: &a.Bucket, Key: &a.Key, VersionId: version, ChecksumMode: types.ChecksumModeEnabled,
	})
	if cloud.Is(err, "NotFound") {
		err = ErrMissing
	}
	if err != nil {
		return a, fmt.Errorf("%s: %w", a, err)
	}
	if a.Version = aws.ToString(head.VersionId); a.Version == "null" {
		a.Version = ""
	}
	// A multipart checksum is a hash of hashes.
	if a.SHA256 = aws.ToString(head.ChecksumSHA256); a.SHA256 != "" && !strings.Contains(a.SHA256, "-") {
		return a, nil
	}
	ctx, cancel := cloud.Patient(ctx, TransferTime)
	defer cancel()
	object, err := c.api.GetObject(ctx, &s3.GetObjectInput{Bucket: &a.Bucket, Key: &a.Key, VersionId: version})
	if err != nil {
		return a, fmt.Errorf("%s: %w", a, err)
	}
	sum := sha256.New()
	_, err = io.Copy(sum, object.Body)
	a.SHA256 = Hash(sum.Sum(nil))
	return a, errors.Join(err, object.Body.Close())
}

// Verify is Inspect for an artifact whose hash is known.
func (c *Client) Verify(ctx context.Context, a Artifact) (Artifact, error) {
	found, err := c.Inspect(ctx, a)
	if err == nil && found.SHA256 != a.SHA256 {
		err = fmt.Errorf("%s holds other bytes (%s) than expected (%s), and is left as it is", a, Short(found.SHA256), Short(a.SHA256))
	}
	return found, err
}

// Create stores the content unless the key is taken, in one request so that S3
// checks the whole hash. Finding the same bytes there is success.
func (c *Client) Create(ctx context.Context, a Artifact, content io.ReadSeeker, size int64) (Artifact, error) {
	patient, cancel := cloud.Patient(ctx, TransferTime)
	defer cancel()
	_, err := c.api.PutObject(patient, &s3.PutObjectInput{
		Bucket: &a.Bucket, Key: &a.Key, Body: content, ContentLength: &size, ContentType: aws.String("application/zip"),
		ChecksumSHA256: &a.SHA256, IfNoneMatch: aws.String("*"),
		// The checksum is signed, so the SDK need not read the content a second time.
	}, s3.WithAPIOptions(v4.SwapComputePayloadSHA256ForUnsignedPayloadMiddleware))
	if err != nil && !cloud.Is(err, "PreconditionFailed") {
		return a, err
	}
	return c.Verify(ctx, a)
}

// IsRace reports whether another upload to the same key was under way.
func IsRace(err error) bool { return cloud.Is(err, "ConditionalRequestConflict") }
