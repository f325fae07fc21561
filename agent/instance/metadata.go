// Package instance answers two questions from instance metadata: who am I, and
// what is about to happen to me.
package instance

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"regexp"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/feature/ec2/imds"

	"rollcall/internal/text"
)

const (
	maxReply    = 64 << 10
	readTimeout = 2 * time.Second
)

// Metadata reads the instance metadata service.
type Metadata struct{ client *imds.Client }

// NewMetadata wraps a client, which should have its version 1 fallback off.
func NewMetadata(client *imds.Client) *Metadata { return &Metadata{client} }

// errMalformed marks a reply that arrived but cannot be believed.
var errMalformed = errors.New("malformed reply")

func malformed(body string) error {
	return fmt.Errorf("%w %q", errMalformed, text.Head(body, 80))
}

// get returns "" for a 404, which is how metadata says "nothing here".
func (m *Metadata) get(ctx context.Context, path string) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, readTimeout)
	defer cancel()
	out, err := m.ask(ctx, path)
	// The SDK uses a token to its last instant, and fetches another only after a 401.
	// It hides that status, but marks no other error as retryable.
	var refused interface{ RetryableError() bool }
	if errors.As(err, &refused) && refused.RetryableError() {
		out, err = m.ask(ctx, path)
	}
	var reply interface{ HTTPStatusCode() int }
	if errors.As(err, &reply) && reply.HTTPStatusCode() == http.StatusNotFound {
		return "", nil
	}
	if err != nil {
		return "", err
	}
	body, err := io.ReadAll(io.LimitReader(out.Content, maxReply+1))
	if err = errors.Join(err, out.Content.Close()); err != nil {
		return "", err
	}
	content := strings.TrimSpace(string(body))
	if content == "" || len(body) > maxReply {
		return "", malformed(content)
	}
	return content, nil
}

// ask makes no retry. The callers poll, and a back-off would only delay the next look.
func (m *Metadata) ask(ctx context.Context, path string) (*imds.GetMetadataOutput, error) {
	return m.client.GetMetadata(ctx, &imds.GetMetadataInput{Path: path}, func(o *imds.Options) { o.Retryer = aws.NopRetryer{} })
}

// Identity is who this instance is.
type Identity struct{ ID, Region string }

var (
	instanceID = regexp.MustCompile(`^i-[0-9a-z]{1,32}$`)
	regionName = regexp.MustCompile(`^[a-z]+(-[a-z0-9]+){1,4}$`)
)

// Identity reads the instance's id and region.
func (m *Metadata) Identity(ctx context.Context) (Identity, error) {
	id, err := m.word(ctx, "instance-id", instanceID)
	if err != nil {
		return Identity{}, err
	}
	region, err := m.word(ctx, "placement/region", regionName)
	return Identity{id, region}, err
}

func (m *Metadata) word(ctx context.Context, path string, form *regexp.Regexp) (string, error) {
	word, err := m.get(ctx, path)
	if err == nil && !form.MatchString(word) {
		err = malformed(word)
	}
	if err != nil {
		return "", fmt.Errorf("read %s from instance metadata: %w", path, err)
	}
	return word, nil
}
