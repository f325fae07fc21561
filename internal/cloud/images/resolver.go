package images

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/aws/aws-sdk-go-v2/aws"
	v1 "github.com/google/go-containerregistry/pkg/v1"
)

// ErrMissing means that the registry answered, and has no such image to pull.
var ErrMissing = errors.New("no such image")

// ErrBusy means that the registry has asked for patience, or has failed for now.
var ErrBusy = errors.New("the registry is busy")

// found is what a registry says of a tag or a digest.
type found struct {
	digest string
	index  bool
}

// registry is ECR, or any other.
type registry interface {
	describe(context.Context, Reference) (found, error)
	manifest(context.Context, Reference) ([]byte, error)
}

// Resolver looks each distinct image up once. It is safe for concurrent use.
type Resolver struct {
	aws       aws.Config
	described memo[found]
	indexes   memo[[]v1.Descriptor]
}

// NewResolver makes no call.
func NewResolver(cfg aws.Config) *Resolver { return &Resolver{aws: cfg} }

// registry is always the one that the reference names, since replicas and caches lag.
func (r *Resolver) registry(ref Reference) registry {
	if account, region := ref.InECR(); account != "" {
		return newECR(r.aws, account, region)
	}
	return elsewhere{}
}

func (r *Resolver) describe(ctx context.Context, ref Reference) (found, error) {
	if ref.Digest != "" {
		ref.Tag = ""
	}
	f, err := r.described.get(ref.String(), func() (found, error) { return r.registry(ref).describe(ctx, ref) })
	if err != nil {
		return found{}, fmt.Errorf("image %s: %w", ref, err)
	}
	return f, nil
}

// Digest returns what the reference would pull now. A digest in it decides, and
// is checked to be there.
func (r *Resolver) Digest(ctx context.Context, ref Reference) (string, error) {
	f, err := r.describe(ctx, ref)
	return f.digest, err
}

// Same reports whether a task that runs one digest would gain nothing from another.
// A task may report an index or one of its children, and a rebuild can change an
// index's attestations and nothing that runs.
func (r *Resolver) Same(ctx context.Context, ref Reference, running, wanted string) (bool, error) {
	if running == wanted {
		return true, nil
	}
	now, err := r.runnable(ctx, ref.Pinned(wanted))
	if err != nil || slices.Contains(now, running) {
		return err == nil, err
	}
	before, err := r.runnable(ctx, ref.Pinned(running))
	if errors.Is(err, ErrMissing) {
		return false, nil
	}
	return err == nil && slices.Equal(before, now), err
}

// runnable lists the platform images that a digest stands for, sorted.
func (r *Resolver) runnable(ctx context.Context, ref Reference) (digests []string, _ error) {
	children, err := r.children(ctx, ref)
	for _, child := range children {
		if child.Platform == nil || child.Platform.OS != "unknown" {
			digests = append(digests, child.Digest.String())
		}
	}
	if len(digests) == 0 {
		digests = append(digests, ref.Digest)
	}
	return slices.Sorted(slices.Values(digests)), err
}

// children is nil for a digest that is not an index's.
func (r *Resolver) children(ctx context.Context, ref Reference) ([]v1.Descriptor, error) {
	f, err := r.describe(ctx, ref)
	if err != nil || !f.index {
		return nil, err
	}
	return r.indexes.get(ref.Name+"@"+ref.Digest, func() ([]v1.Descriptor, error) {
		var index v1.IndexManifest
		raw, err := r.registry(ref).manifest(ctx, ref)
		if err == nil {
			err = json.Unmarshal(raw, &index)
		}
		if err != nil {
			return nil, fmt.Errorf("read the index %s: %w", ref, err)
		}
		return append([]v1.Descriptor{}, index.Manifests...), nil
	})
}

// ErrNoPlatform means that an index has no image for the platform.
var ErrNoPlatform = errors.New("has no image for")

// DigestOn is Digest for whoever takes no index. Of one, it returns the Linux image of an architecture, such as amd64.
func (r *Resolver) DigestOn(ctx context.Context, ref Reference, architecture string) (string, error) {
	found, err := r.describe(ctx, ref)
	if err != nil || !found.index {
		return found.digest, err
	}
	children, err := r.children(ctx, ref.Pinned(found.digest))
	if err != nil {
		return "", err
	}
	for _, child := range children {
		if p := child.Platform; p != nil && p.OS == "linux" && p.Architecture == architecture {
			return r.Digest(ctx, ref.Pinned(child.Digest.String())) // a lifecycle rule may have deleted it, as it has no tag
		}
	}
	return "", fmt.Errorf("the index %s %w linux/%s", ref, ErrNoPlatform, architecture)
}

// memo computes each key's value once, even if many ask at the same time.
type memo[T any] struct {
	mu      sync.Mutex
	entries map[string]*entry[T]
}

type entry[T any] struct {
	done  chan struct{}
	value T
	err   error
}

func (m *memo[T]) get(key string, compute func() (T, error)) (T, error) {
	m.mu.Lock()
	e, known := m.entries[key]
	if !known {
		if m.entries == nil {
			m.entries = map[string]*entry[T]{}
		}
		e = &entry[T]{done: make(chan struct{})}
		m.entries[key] = e
	}
	m.mu.Unlock()
	if !known {
		e.value, e.err = compute()
		close(e.done)
	}
	<-e.done
	return e.value, e.err
}
