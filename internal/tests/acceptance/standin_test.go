//go:build interop

package acceptance_test

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"

	"rollcall/internal/cloud"
	"rollcall/internal/demo/sample"
	"rollcall/internal/policy"
	"rollcall/internal/sandbox"
	"rollcall/internal/sandbox/gateway"
	"rollcall/internal/sandbox/world"
	"rollcall/internal/tests/acceptance/owned"
	"rollcall/internal/tests/interop"
)

const (
	account = world.Account
	bucket  = owned.Prefix + account + "-" + world.Region
)

// standIn is an account made of two. The sandbox cannot make networks, roles or groups, and on moto no host boots.
// So Terraform's AWS provider and the clean-up work on moto, rollcall on the sandbox, and a mirror repeats there what matters.
type standIn struct {
	t    *testing.T
	url  string
	sb   *sandbox.Sandbox
	moto aws.Config

	toMoto     http.Handler
	codeDeploy *interop.CodeDeployRecords
	mirror     *mirror

	mu sync.Mutex
	// allowed has the actions of each role's policies, and sizes how much of IAM's limit they take.
	allowed map[string][]string
	sizes   map[string]int
	writes  []string
	// corrections are pairs of what moto says and what AWS would.
	corrections []string
	// meddle may answer a call in the account's place, and disguise changes each reply.
	meddle   func(call) (refusal bool)
	disguise *strings.Replacer
}

// call is a request, read.
type call struct {
	service, operation, caller string
	body                       []byte
	form                       url.Values
	request                    *http.Request
}

func (c call) String() string { return c.service + ":" + c.operation }

func newStandIn(t *testing.T) *standIn {
	sb, err := sample.Empty(t.Context(), owned.Prefix+"table")
	check(t, err)
	t.Cleanup(sb.Close)
	s := &standIn{
		t: t, sb: sb, moto: interop.Moto(t, "MOTO_IAM_LOAD_MANAGED_POLICIES=true"), codeDeploy: interop.NewCodeDeployRecords(),
		mirror: newMirror(t, sb), allowed: map[string][]string{}, sizes: map[string]int{},
		corrections: []string{`"networkConfiguration": {}`, `"networkConfiguration": null`},
	}
	s.toMoto, s.url = interop.Proxy(t, s.moto), interop.Serve(t, s.serve)
	// The policies are judged by their actions. Only IAM itself can judge their resources and conditions.
	sb.Inject(gateway.Fault{Failure: gateway.Deny, When: func(c gateway.Call) bool { return s.denies(c.Caller, c.Action()) }})
	return s
}

func (s *standIn) denies(caller, action string) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	actions, isRole := s.allowed[caller]
	denied := isRole && !slices.Contains(actions, action)
	if denied {
		s.t.Errorf("the policies of %s lack %s", caller, action)
	}
	return denied
}

var accessKey = regexp.MustCompile(`Credential=([^/]+)/`)

func read(r *http.Request) call {
	c := call{service: interop.ServiceOf(r), request: r}
	c.body, _ = io.ReadAll(r.Body)             // the caller reports a broken connection
	c.form, _ = url.ParseQuery(string(c.body)) // it may be JSON
	_, target, _ := strings.Cut(r.Header.Get("X-Amz-Target"), ".")
	c.operation = cmp.Or(target, c.form.Get("Action"), r.Method+" "+r.URL.Path)
	if key := accessKey.FindStringSubmatch(r.Header.Get("Authorization")); key != nil {
		c.caller = key[1]
	}
	return c
}

func (c call) sendTo(h http.Handler) *httptest.ResponseRecorder {
	r, reply := c.request.Clone(c.request.Context()), httptest.NewRecorder()
	r.Body = io.NopCloser(bytes.NewReader(c.body))
	h.ServeHTTP(reply, r)
	return reply
}

func (c call) isRead() bool {
	method, path, isREST := strings.Cut(c.operation, " ")
	return cloud.IsRead(c.String()) || isREST && (method == http.MethodGet || method == http.MethodHead || strings.HasPrefix(path, "/v1/describe"))
}

func (s *standIn) serve(w http.ResponseWriter, r *http.Request) {
	r.Header.Del("Accept-Encoding") // replies are read here
	c := read(r)
	s.mu.Lock()
	if !c.isRead() {
		s.writes = append(s.writes, c.String())
	}
	meddle, disguise := s.meddle, cmp.Or(s.disguise, strings.NewReplacer())
	s.mu.Unlock()
	if meddle != nil && meddle(c) {
		w.Header().Set("X-Amzn-Errortype", "AccessDeniedException")
		w.WriteHeader(http.StatusForbidden)
		fmt.Fprintf(w, `{"message": "User: arn:aws:iam::%s:user/private-name is not authorized"}`, account)
		return
	}
	reply := s.answer(c)
	maps.Copy(w.Header(), reply.Header())
	w.Header().Del("X-Amz-Crc32")
	if r.Method != http.MethodHead {
		w.Header().Del("Content-Length")
	}
	w.WriteHeader(reply.Code)
	_, _ = disguise.WriteString(w, reply.Body.String()) // the caller may have gone
}

var templateTags = regexp.MustCompile(`(?s)<tagSpecificationSet>.*?</tagSpecificationSet>`)

// correct mends the replies in which moto differs from AWS in a way that the provider minds.
func (s *standIn) correct(c call, reply string) string {
	s.mu.Lock()
	defer s.mu.Unlock()
	var service struct {
		ServiceName              string
		CapacityProviderStrategy json.RawMessage
	}
	if c.operation == "CreateService" && json.Unmarshal(c.body, &service) == nil && service.CapacityProviderStrategy != nil {
		name := fmt.Sprintf(`"serviceName": %q`, service.ServiceName) // moto forgets the strategy
		s.corrections = append(s.corrections, name, fmt.Sprintf(`%s, "capacityProviderStrategy": %s`, name, service.CapacityProviderStrategy))
	}
	// It also gives a launch template's own tags as those of what it launches.
	return strings.NewReplacer(s.corrections...).Replace(templateTags.ReplaceAllString(reply, ""))
}

func (s *standIn) answer(c call) *httptest.ResponseRecorder {
	isTerraform := strings.Contains(c.request.UserAgent(), "terraform-provider-aws")
	manages := isTerraform || strings.Contains(c.request.UserAgent(), owned.AppID)
	switch {
	case c.operation == "AssumeRole":
		return c.sendTo(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { assume(w, cloud.LastPart(c.form.Get("RoleArn"))) }))
	case strings.HasPrefix(c.request.URL.Path, "/v20180820/"): // S3 Control, which the provider asks for the bucket's tags
		return c.sendTo(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			fmt.Fprintf(w, "<Result><Tags><Tag><Key>%s</Key><Value>%s</Value></Tag></Tags></Result>", owned.Tag, world.Region)
		}))
	case c.operation == "PUT /"+bucket && bytes.Contains(c.body, []byte("<Tags>")): // moto drops the tags that a bucket is made with
		reply := c.sendTo(s.toMoto)
		c.body = []byte("<Tagging><TagSet>" + between(string(c.body), "<Tags>", "</Tags>") + "</TagSet></Tagging>")
		c.request.URL.RawQuery, c.request.ContentLength = "tagging", int64(len(c.body))
		c.sendTo(s.toMoto)
		return reply
	case c.service == "sts", c.service == "lambda", c.service == "s3" && !strings.HasSuffix(c.caller, "codedeploy-fleet"):
		return c.sendTo(s.toMoto)
	case !manages, c.service == "batch" && !strings.Contains(c.operation, "jobdefinition"):
		return c.sendTo(s.sb.API())
	case isTerraform && strings.HasSuffix(c.operation, "TaskDefinition"):
		// Revisions are numbered by the sandbox, since rollcall registers some too. moto's services need the first.
		if c.operation == "RegisterTaskDefinition" {
			c.sendTo(s.toMoto)
		}
		return c.sendTo(s.sb.API())
	}
	to := s.toMoto
	if c.service == "codedeploy" {
		to = s.codeDeploy
	}
	reply := c.sendTo(to)
	reply.Body = bytes.NewBufferString(s.correct(c, reply.Body.String()))
	if reply.Code == http.StatusOK && c.operation == "PutRolePolicy" {
		s.grant(c.form.Get("RoleName"), c.form.Get("PolicyDocument"))
	}
	if reply.Code == http.StatusOK {
		s.sb.Do(func() { s.mirror.repeat(c, reply.Body.String()) })
	}
	return reply
}

// assume gives credentials whose key is the role's name.
func assume(w io.Writer, role string) {
	fmt.Fprintf(w, `<AssumeRoleResponse><AssumeRoleResult><Credentials><AccessKeyId>%s</AccessKeyId><SecretAccessKey>test</SecretAccessKey>
		<SessionToken>test</SessionToken><Expiration>%s</Expiration></Credentials></AssumeRoleResult></AssumeRoleResponse>`,
		role, time.Now().Add(time.Hour).UTC().Format(time.RFC3339))
}

func (s *standIn) grant(role, document string) {
	const inlineLimit = 10240
	var p policy.Document
	if json.Unmarshal([]byte(document), &p) != nil {
		return // it is not one that rollcall prints
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, statement := range p.Statement {
		s.allowed[role] = append(s.allowed[role], statement.Action...)
	}
	if s.sizes[role] += len(strings.Join(strings.Fields(document), "")); s.sizes[role] > inlineLimit {
		s.t.Errorf("the policies of %s take %d characters, and IAM allows %d", role, s.sizes[role], inlineLimit)
	}
}

// set changes how it behaves.
func (s *standIn) set(change func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	change()
}

// takeWrites returns the writes since it was last called.
func (s *standIn) takeWrites() (writes []string) {
	s.set(func() { writes, s.writes = s.writes, nil })
	return writes
}
