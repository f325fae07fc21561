//go:build interop

package interop

import (
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"regexp"
	"slices"
	"testing"

	"github.com/aws/aws-sdk-go-v2/aws"
)

// signedFor finds the service in a Signature Version 4 scope.
var signedFor = regexp.MustCompile(`/([^/]+)/aws4_request`)

// Route serves one loopback endpoint until the test ends, and returns its URL.
// Calls to the services, named as in IAM, go to the sandbox, and the rest to moto.
func Route(t testing.TB, moto aws.Config, sandbox http.Handler, services ...string) string {
	t.Helper()
	target, err := url.Parse(*moto.BaseEndpoint)
	if err != nil {
		t.Fatal(err)
	}
	rest := httputil.NewSingleHostReverseProxy(target)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if scope := signedFor.FindStringSubmatch(r.Header.Get("Authorization")); scope != nil && slices.Contains(services, scope[1]) {
			sandbox.ServeHTTP(w, r)
			return
		}
		rest.ServeHTTP(w, r)
	}))
	t.Cleanup(server.Close)
	return server.URL
}
