// Package s3 is the sandbox's S3: buckets, addressed by path, that keep only the newest version of an object.
// Methods assume that the world is held.
package s3

import (
	"bytes"
	"crypto/sha256"
	"encoding/base64"
	"encoding/xml"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	"rollcall/internal/sandbox/wire"
	"rollcall/internal/sandbox/world"
)

// Object is one object.
type Object struct {
	Content []byte
	// Writes counts the times that its key has been written.
	Writes int
	// checksum is kept only if the uploader gave one.
	checksum string
	modified time.Time
}

// Version is its id in a versioned bucket.
func (o *Object) Version() string { return "version-" + strconv.Itoa(o.Writes) }

// ETag follows from the content, as it does for an upload in one part.
func (o *Object) ETag() string { return fmt.Sprintf("%.16x", sha256.Sum256(o.Content)) }

// Service is S3.
type Service struct {
	// Demands has the headers, with their values, without which a bucket's policy denies an upload.
	Demands map[string]string

	// Endless is a bucket in which every key has an object, until another is put there.
	Endless string

	// Versioned has objects name their version.
	Versioned bool

	w       *world.World
	buckets map[string]map[string]*Object
}

// New returns an S3 with no buckets.
func New(w *world.World) *Service { return &Service{w: w, buckets: map[string]map[string]*Object{}} }

// Hash is a SHA-256 as S3 and Lambda write it.
func Hash(content []byte) string {
	sum := sha256.Sum256(content)
	return base64.StdEncoding.EncodeToString(sum[:])
}

// Put writes an object with no checksum, as Terraform does, and makes its bucket if need be.
func (s *Service) Put(bucket, key string, content []byte) *Object {
	if s.buckets[bucket] == nil {
		s.buckets[bucket] = map[string]*Object{}
	}
	o := &Object{Content: content, Writes: 1, modified: s.w.Now()}
	if old := s.Get(bucket, key); old != nil {
		o.Writes += old.Writes
	}
	s.buckets[bucket][key] = o
	return o
}

// Get returns an object, or nil.
func (s *Service) Get(bucket, key string) *Object { return s.buckets[bucket][key] }

// Delete removes an object, as a lifecycle rule does.
func (s *Service) Delete(bucket, key string) { delete(s.buckets[bucket], key) }

// Keys lists a bucket, in order.
func (s *Service) Keys(bucket string) []string { return slices.Sorted(maps.Keys(s.buckets[bucket])) }

func address(r *wire.Request) (bucket, key string) {
	bucket, key, _ = strings.Cut(strings.TrimPrefix(r.HTTP.URL.Path, "/"), "/")
	return bucket, key
}

// Operation implements wire.Service.
func (*Service) Operation(r *wire.Request) string {
	_, key := address(r)
	query := r.HTTP.URL.Query()
	maps.DeleteFunc(query, func(name string, _ []string) bool {
		return name == "x-id" || name == "versionId" || strings.HasPrefix(name, "X-Amz-")
	})
	switch method := r.HTTP.Method; {
	case key == "" && method == http.MethodGet && query.Get("list-type") == "2":
		return "ListBucket"
	case key == "" || len(query) > 0:
	case method == http.MethodPut:
		return "PutObject"
	case method == http.MethodGet || method == http.MethodHead:
		return "GetObject"
	}
	return r.HTTP.Method + " " + r.HTTP.URL.RequestURI()
}

// Serve implements wire.Service.
func (s *Service) Serve(r *wire.Request) (wire.Response, error) {
	bucket, key := address(r)
	if s.buckets[bucket] == nil && bucket != s.Endless {
		return wire.Response{}, wire.Refusal(http.StatusNotFound, "NoSuchBucket", "The specified bucket does not exist")
	}
	switch operation := s.Operation(r); operation {
	case "PutObject":
		return s.putObject(r, bucket, key)
	case "GetObject":
		return s.getObject(r, bucket, key)
	case "ListBucket":
		return s.list(bucket, r.HTTP.URL.Query().Get("prefix"))
	default:
		return wire.Response{}, wire.NotModelled("the request %q", operation)
	}
}

func (s *Service) putObject(r *wire.Request, bucket, key string) (wire.Response, error) {
	for header, value := range s.Demands {
		if r.HTTP.Header.Get(header) != value {
			return wire.Response{}, wire.Refusal(http.StatusForbidden, "AccessDenied",
				"User: "+r.Caller+" is not authorized to perform: s3:PutObject with an explicit deny in a resource-based policy")
		}
	}
	checksum := r.HTTP.Header.Get("X-Amz-Checksum-Sha256")
	switch {
	case r.HTTP.Header.Get("X-Amz-Copy-Source") != "" || strings.Contains(r.HTTP.Header.Get("Content-Encoding"), "aws-chunked"):
		return wire.Response{}, wire.NotModelled("copies and chunked uploads")
	case checksum != "" && checksum != Hash(r.Body):
		return wire.Response{}, wire.Refusal(http.StatusBadRequest, "BadDigest",
			"The SHA256 you specified did not match the calculated checksum.")
	case r.HTTP.Header.Get("If-None-Match") == "*" && s.Get(bucket, key) != nil:
		return wire.Response{}, wire.Refusal(http.StatusPreconditionFailed,
			"PreconditionFailed", "At least one of the pre-conditions you specified did not hold")
	}
	o := s.Put(bucket, key, r.Body)
	o.checksum = checksum
	s.w.Notef("stored s3://%s/%s", bucket, key)
	return wire.Response{Status: http.StatusOK, Header: http.Header{"Etag": {`"` + o.ETag() + `"`}}}, nil
}

func (s *Service) getObject(r *wire.Request, bucket, key string) (wire.Response, error) {
	o, head := s.Get(bucket, key), r.HTTP.Method == http.MethodHead
	if o == nil && bucket == s.Endless {
		o = &Object{Content: []byte(key), modified: time.Unix(0, 0)}
	}
	if version := r.HTTP.URL.Query().Get("versionId"); o != nil && version != "" && version != o.Version() {
		return wire.Response{}, wire.NotModelled("the earlier versions of an object")
	}
	if o == nil && head {
		return wire.Response{Status: http.StatusNotFound}, nil // a HEAD's error has no body
	}
	if o == nil {
		return wire.Response{}, wire.Refusal(http.StatusNotFound, "NoSuchKey", "The specified key does not exist.")
	}
	reply := wire.Response{Status: http.StatusOK, Header: http.Header{
		"Content-Length": {strconv.Itoa(len(o.Content))}, "Last-Modified": {o.modified.UTC().Format(http.TimeFormat)},
		"Etag": {`"` + o.ETag() + `"`},
	}}
	if o.checksum != "" && r.HTTP.Header.Get("X-Amz-Checksum-Mode") == "ENABLED" {
		reply.Header.Set("X-Amz-Checksum-Sha256", o.checksum)
	}
	if s.Versioned {
		reply.Header.Set("X-Amz-Version-Id", o.Version())
	}
	if !head {
		reply.Body = o.Content
	}
	return reply, nil
}

func (s *Service) list(bucket, prefix string) (wire.Response, error) {
	type entry struct {
		Key          string
		Size         int
		LastModified time.Time
	}
	var result struct {
		XMLName  xml.Name `xml:"ListBucketResult"`
		Contents []entry
	}
	for _, key := range s.Keys(bucket) {
		o := s.Get(bucket, key)
		if strings.HasPrefix(key, prefix) {
			result.Contents = append(result.Contents, entry{key, len(o.Content), o.modified.UTC()})
		}
	}
	body, err := xml.Marshal(result)
	return wire.Response{Status: http.StatusOK, Body: body}, err
}

// Refuse implements wire.Service.
func (*Service) Refuse(e *wire.Error) wire.Response {
	body := bytes.NewBufferString("<Error><Code>" + e.Code + "</Code><Message>")
	_ = xml.EscapeText(body, []byte(e.Message)) // a Buffer cannot fail
	body.WriteString("</Message></Error>")
	return wire.Response{Status: e.Status, Header: http.Header{"Content-Type": {"application/xml"}}, Body: body.Bytes()}
}

// Throttled implements wire.Service.
func (*Service) Throttled() *wire.Error {
	return wire.Refusal(http.StatusServiceUnavailable, "SlowDown", "Please reduce your request rate.")
}
