package instance

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/aws/aws-sdk-go-v2/feature/ec2/imds"
	"github.com/hashicorp/go-hclog"
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/testutil"

	"rollcall/agent/health"
)

func TestRepliesThatCannotBeBelievedAreUnknown(t *testing.T) {
	for name, body := range map[string]string{
		"malformed": "<html>Terminated</html>",
		"empty":     "",
		"huge":      "Terminated" + strings.Repeat(" ", maxReply),
	} {
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			w.Header().Set("X-Aws-Ec2-Metadata-Token-Ttl-Seconds", "60")
			reply := body
			if r.Method == http.MethodPut {
				reply = "token"
			}
			_, _ = io.WriteString(w, reply) // the client stops reading a huge one
		}))
		var told []Readings
		w := NewWatcher(WatchOptions{
			Metadata: NewMetadata(imds.New(imds.Options{Endpoint: server.URL, ClientEnableState: imds.ClientEnabled})),
			Tell:     func(o Readings) { told = append(told, o) },
			Loop:     new(health.Monitor).Loop("metadata", 0, hclog.NewNullLogger()), Registry: prometheus.NewRegistry(),
		})
		w.ReadTargetState(context.Background())
		server.Close()
		if counted := testutil.ToFloat64(w.errors.WithLabelValues("target", "malformed")); len(told) != 1 || told[0].TargetState != (Reading[TargetState]{}) || counted != 1 {
			t.Errorf("%s: told %+v, and counted %v", name, told, counted)
		}
	}
}

func TestAReadIsRepeatedOnceWhenItsTokenIsRefused(t *testing.T) {
	for refusals, known := range map[int]bool{1: true, 100: false} {
		tokens, reads := 0, 0
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			w.Header().Set("X-Aws-Ec2-Metadata-Token-Ttl-Seconds", "60")
			if r.Method == http.MethodPut {
				tokens++
				fmt.Fprint(w, tokens)
				return
			}
			reads++
			if tokens <= refusals {
				w.WriteHeader(http.StatusUnauthorized)
			}
			fmt.Fprint(w, "InService")
		}))
		metadata := NewMetadata(imds.New(imds.Options{Endpoint: server.URL, ClientEnableState: imds.ClientEnabled}))
		body, err := metadata.get(t.Context(), "autoscaling/target-lifecycle-state")
		server.Close()
		if (body == "InService") != known || (err == nil) != known || reads != 2 {
			t.Errorf("with %d tokens refused: got %q, %v, in %d reads", refusals, body, err, reads)
		}
	}
}
