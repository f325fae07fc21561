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
	"rollcall/internal/usage"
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

// ParseURL reads s3://BUCKET/KEY, and reports whether it is that.
func ParseURL(written string) (Artifact, bool) {
	rest, isURL := strings.CutPrefix(written, "s3://")
	bucket, key, _ := strings.Cut(rest, "/")
	return Artifact{Bucket: bucket, Key: key}, isURL && IsBucket(bucket) && key != ""
}

// Encryption is what an upload asks for. With the zero value the bucket's default applies.
type Encryption struct {
	Method types.ServerSideEncryption `json:"method,omitempty"`
	Key    string                     `json:"key,omitempty"`
}

// Check takes a key alone for aws:kms. Its error is a usage.Error.
func (e *Encryption) Check() error {
	if e.Key != "" {
		e.Method = cmp.Or(e.Method, types.ServerSideEncryptionAwsKms)
	}
	switch {
	case e.Method == types.ServerSideEncryptionAwsKms:
	case e.Method != "" && e.Method != types.ServerSideEncryptionAes256:
		return usage.Errorf("%s must be AES256 or aws:kms", usage.SSE)
	case e.Key != "":
		return usage.Errorf("%s needs %s aws:kms", usage.SSEKey, usage.SSE)
	}
	return nil
}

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
	head, err := c.head(ctx, a, types.ChecksumModeEnabled)
	if err != nil {
		return a, err
	}
	a.Version = versionOf(head)
	// A multipart checksum is a hash of hashes.
	if a.SHA256 = aws.ToString(head.ChecksumSHA256); a.SHA256 != "" && !strings.Contains(a.SHA256, "-") {
		return a, nil
	}
	sum := sha256.New()
	err = c.Read(ctx, a, sum, maxZip)
	a.SHA256 = Hash(sum.Sum(nil))
	return a, err
}

// Object is what S3 says of one, unread.
type Object struct {
	// Version is "" in a bucket that keeps none.
	Version, ETag string
	Modified      time.Time
}

// Head reads no content.
func (c *Client) Head(ctx context.Context, a Artifact) (Object, error) {
	head, err := c.head(ctx, a, "")
	if err != nil {
		return Object{}, err
	}
	return Object{versionOf(head), strings.Trim(aws.ToString(head.ETag), `"`), aws.ToTime(head.LastModified)}, nil
}

func (c *Client) head(ctx context.Context, a Artifact, mode types.ChecksumMode) (*s3.HeadObjectOutput, error) {
	head, err := c.api.HeadObject(ctx, &s3.HeadObjectInput{Bucket: &a.Bucket, Key: &a.Key, VersionId: a.version(), ChecksumMode: mode})
	if cloud.Is(err, "NotFound") {
		err = ErrMissing
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", a, err)
	}
	return head, nil
}

func versionOf(head *s3.HeadObjectOutput) string {
	if version := aws.ToString(head.VersionId); version != "null" {
		return version
	}
	return ""
}

// maxZip is above any zip that Lambda takes.
const maxZip = 512 << 20

// Read copies an object of at most limit bytes.
func (c *Client) Read(ctx context.Context, a Artifact, into io.Writer, limit int64) error {
	ctx, cancel := cloud.Patient(ctx, TransferTime)
	defer cancel()
	object, err := c.api.GetObject(ctx, &s3.GetObjectInput{Bucket: &a.Bucket, Key: &a.Key, VersionId: a.version()})
	if cloud.Is(err, "NoSuchKey") {
		err = ErrMissing
	}
	if err != nil {
		return fmt.Errorf("%s: %w", a, err)
	}
	if aws.ToInt64(object.ContentLength) > limit {
		err = fmt.Errorf("%s is over the limit of %d MiB", a, limit>>20)
	} else {
		_, err = io.Copy(into, io.LimitReader(object.Body, limit))
	}
	return errors.Join(err, object.Body.Close())
}

func (a Artifact) version() *string {
	if a.Version == "" {
		return nil
	}
	return &a.Version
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
// checks the whole hash. Only Verify tells what a taken key holds.
func (c *Client) Create(ctx context.Context, a Artifact, e Encryption, content io.ReadSeeker, size int64) error {
	ctx, cancel := cloud.Patient(ctx, TransferTime)
	defer cancel()
	in := &s3.PutObjectInput{
		Bucket: &a.Bucket, Key: &a.Key, Body: content, ContentLength: &size, ContentType: aws.String("application/zip"),
		ChecksumSHA256: &a.SHA256, IfNoneMatch: aws.String("*"), ServerSideEncryption: e.Method,
	}
	if e.Key != "" {
		in.SSEKMSKeyId = &e.Key
	}
	// The checksum is signed, so the SDK need not read the content a second time.
	_, err := c.api.PutObject(ctx, in, s3.WithAPIOptions(v4.SwapComputePayloadSHA256ForUnsignedPayloadMiddleware))
	switch {
	case cloud.Is(err, "PreconditionFailed"):
		return nil
	case cloud.Is(err, "AccessDenied", "AccessDeniedException") && e.Key == "":
		advice := usage.Advise("if the bucket's policy demands encryption, release with %s or %s", usage.SSE, usage.SSEKey)
		return fmt.Errorf("%w; %w", err, advice)
	}
	return err
}

// IsRace reports whether another upload to the same key was under way.
func IsRace(err error) bool { return cloud.Is(err, "ConditionalRequestConflict") }
