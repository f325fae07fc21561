//go:build interop

package interop

import (
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/aws/aws-sdk-go-v2/aws"
)

// signedFor finds the service in a Signature Version 4 scope.
var signedFor = regexp.MustCompile(`/([^/]+)/aws4_request`)

// Route serves one loopback endpoint until the test ends, and returns its URL.
// Calls to the services, or of the actions, named as in IAM, go to the sandbox, and the rest to moto.
func Route(t testing.TB, moto aws.Config, sandbox http.Handler, services ...string) string {
	t.Helper()
	rest := Proxy(t, moto)
	return Serve(t, func(w http.ResponseWriter, r *http.Request) {
		_, operation, _ := strings.Cut(r.Header.Get("X-Amz-Target"), ".")
		if slices.Contains(services, ServiceOf(r)) || slices.Contains(services, ServiceOf(r)+":"+operation) {
			sandbox.ServeHTTP(w, r)
			return
		}
		rest.ServeHTTP(w, r)
	})
}

// ServiceOf returns the service that a request is signed for, or "".
func ServiceOf(r *http.Request) string {
	if scope := signedFor.FindStringSubmatch(r.Header.Get("Authorization")); scope != nil {
		return scope[1]
	}
	return ""
}

// Serve listens on loopback until the test ends, and returns the URL.
func Serve(t testing.TB, handler http.HandlerFunc) string {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return server.URL
}

// Proxy passes requests on to moto.
func Proxy(t testing.TB, moto aws.Config) http.Handler {
	t.Helper()
	target, err := url.Parse(*moto.BaseEndpoint)
	if err != nil {
		t.Fatal(err)
	}
	return httputil.NewSingleHostReverseProxy(target)
}
