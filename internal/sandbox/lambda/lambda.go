// Package lambda is the sandbox's Lambda. No code runs: an invocation fails if
// the zip or the image has a flaw, and otherwise answers with its version. Methods assume that
// the world is held.
package lambda

import (
	"archive/zip"
	"bytes"
	"strconv"
	"strings"
	"time"

	"rollcall/internal/sandbox/ecr"
	"rollcall/internal/sandbox/s3"
	"rollcall/internal/sandbox/world"
)

const (
	// Latest is the version that can change.
	Latest = "$LATEST"
	// LatestPublished is what the bare name runs on Managed Instances.
	LatestPublished = "$LATEST.PUBLISHED"
	// copies is the bucket where Lambda keeps its own copy of each zip.
	copies = "awslambda-tasks"

	updateTime = 20 * time.Second
	maxSize    = 250 << 20
)

// Switches choose between behaviours that AWS does not document.
type Switches struct {
	// SameBytesSameVersion publishes no new version after identical bytes are uploaded again.
	SameBytesSameVersion bool
	// OmittedRoutingClears drops an alias's weights when an update leaves them out.
	OmittedRoutingClears bool
	// FailedUpdateShowsNewHash reports the hash of code that failed to deploy.
	FailedUpdateShowsNewHash bool
	// VersionsStartPending keeps a new version Pending for a while, as SnapStart does.
	VersionsStartPending bool
}

// Flaw is what is wrong with a zip.
type Flaw int

// The flaws.
const (
	FailsToDeploy Flaw = iota + 1
	FailsWhenInvoked
)

// Service is Lambda.
type Service struct {
	Switches Switches
	// Flaw, if set, judges a zip by the names of its files.
	Flaw func(names []string) Flaw

	// ImageFlaws are by digest.
	ImageFlaws map[string]Flaw
	// Room, unless it is zero, is how many versions of a function the code store holds.
	Room int

	w          *world.World
	s3         *s3.Service
	ecr        *ecr.Service
	functions  map[string]*Function
	executions map[string]*execution
}

// New returns a Lambda with no functions.
func New(w *world.World, store *s3.Service, registry *ecr.Service) *Service {
	return &Service{
		w: w, s3: store, ecr: registry, ImageFlaws: map[string]Flaw{}, functions: map[string]*Function{}, executions: map[string]*execution{},
	}
}

// Version is code and settings.
type Version struct {
	Number, SHA256 string
	MemoryMiB      int
	// Arm is its architecture, if that is not x86_64.
	Arm bool
	// Role defaults to the function's name.
	Role string
	// SourceKey encrypts its zip. State, if set, is one in which it takes no calls.
	SourceKey, State string
	// Image is as it was written, and "" for a zip.
	Image string
	// Reference is the zip that Lambda reads from S3, if it keeps no copy.
	Reference   Reference
	Description string
	flaw        Flaw
	pending     bool
}

// Reference is an object in S3.
type Reference struct{ S3Bucket, S3Key, S3ObjectVersion string }

// Callable reports whether a call would run it.
func (v *Version) Callable() bool { return !v.pending && v.State == "" }

// Alias points at a version.
type Alias struct {
	Version  string
	Weights  map[string]float64
	revision string
	// provisioning is the status of its provisioned concurrency, once it has been moved.
	provisioning string
}

// Function is one function.
type Function struct {
	Name string
	// Managed puts it on Managed Instances, where the bare name runs Promoted.
	Managed  bool
	Promoted *Version
	// Durable lets an execution last longer than a call may wait. Tenanted has each call name its tenant.
	Durable, Tenanted bool
	// Provisioned gives each alias provisioned concurrency.
	Provisioned bool
	// Sealed says that callers may not use the key that its variables are encrypted with.
	Sealed bool
	Latest Version
	// Versions are the published ones. A deleted one is nil.
	Versions []*Version
	Aliases  map[string]*Alias
	// Invoked lists the version of each invocation.
	Invoked []string

	s                *Service
	revision, status string
	// changed says that there is something new to publish.
	changed bool
}

// Create adds a function whose code is the zip.
func (s *Service) Create(name string, code []byte) (*Function, error) {
	latest, err := s.take(code)
	if err != nil {
		return nil, err
	}
	return s.add(name, latest), nil
}

// CreateFromImage adds a container-image function.
func (s *Service) CreateFromImage(name, image string) (*Function, error) {
	latest, err := s.pull(image)
	if err != nil {
		return nil, err
	}
	return s.add(name, latest), nil
}

// pull resolves a tag once, as Lambda does.
func (s *Service) pull(image string) (Version, error) {
	digest, _ := s.ecr.Pull(image)
	switch {
	case digest == "" || s.ecr.Repository(image).Region != world.Region:
		return Version{}, invalid("Source image %s does not exist. Provide a valid source image.", image)
	case s.ecr.IsIndex(image):
		return Version{}, invalid("The image manifest, config or layer media type for the source image %s is not supported.", image)
	}
	return Version{Number: Latest, SHA256: strings.TrimPrefix(digest, "sha256:"), Image: image, flaw: s.ImageFlaws[digest]}, nil
}

func (s *Service) add(name string, latest Version) *Function {
	latest.MemoryMiB = 128
	f := &Function{Name: name, Latest: latest, Aliases: map[string]*Alias{}, s: s, revision: s.w.UUID(), status: "Successful", changed: true}
	s.functions[name] = f
	return f
}

// Function returns the function of this name, or nil.
func (s *Service) Function(name string) *Function { return s.functions[name] }

// take checks a zip, and keeps a copy.
func (s *Service) take(code []byte) (Version, error) {
	archive, err := zip.NewReader(bytes.NewReader(code), int64(len(code)))
	if err != nil || len(archive.File) == 0 {
		return Version{}, invalid("Could not unzip uploaded file. Please check your file, then try to upload again.")
	}
	var (
		names []string
		size  uint64
	)
	for _, f := range archive.File {
		names, size = append(names, f.Name), size+f.UncompressedSize64
	}
	if size > maxSize {
		return Version{}, invalid("Unzipped size must be smaller than %d bytes", maxSize)
	}
	v := Version{Number: Latest, SHA256: s3.Hash(code)}
	if s.Flaw != nil {
		v.flaw = s.Flaw(names)
	}
	s.s3.Put(copies, v.SHA256, code)
	return v, nil
}

// Update changes $LATEST, which takes a while. The revision changes now, and again then.
func (f *Function) Update(next Version) {
	w, before := f.s.w, f.Latest
	f.Latest, f.status, f.revision = next, "InProgress", w.UUID()
	w.Work(updateTime, func() {
		f.status, f.revision = "Successful", w.UUID()
		if next.flaw == FailsToDeploy {
			f.status = "Failed"
			if !f.s.Switches.FailedUpdateShowsNewHash {
				f.Latest = before
			}
			return
		}
		f.changed = f.changed || next != before || !f.s.Switches.SameBytesSameVersion
		w.Notef("function %s has code %s", f.Name, next.SHA256)
	})
}

// Publish freezes $LATEST, or returns the last version if nothing has changed.
func (f *Function) Publish() *Version {
	if n := len(f.Versions); !f.changed && f.Versions[n-1] != nil {
		return f.Versions[n-1]
	}
	v := f.Latest
	v.Number, v.pending = strconv.Itoa(len(f.Versions)+1), f.s.Switches.VersionsStartPending
	f.Versions, f.changed, f.revision = append(f.Versions, &v), false, f.s.w.UUID()
	f.s.w.Work(time.Minute, func() { v.pending = false })
	return &v
}

// Point sets an alias, making it if need be.
func (f *Function) Point(alias, version string) {
	f.Aliases[alias] = &Alias{Version: version, revision: f.s.w.UUID()}
	f.s.w.Notef("alias %s of %s points at %s", alias, f.Name, version)
}

// Resolve returns what a version number, an alias or $LATEST stands for, or nil.
func (f *Function) Resolve(qualifier string) *Version {
	if a := f.Aliases[qualifier]; a != nil {
		qualifier = a.Version
	}
	if qualifier == LatestPublished {
		return f.Promoted
	}
	if qualifier == "" || qualifier == Latest {
		return &f.Latest
	}
	if n, err := strconv.Atoi(qualifier); err == nil && n >= 1 && n <= len(f.Versions) {
		return f.Versions[n-1]
	}
	return nil
}
