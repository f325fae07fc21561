package agent

import (
	"fmt"
	"net/http"

	"github.com/prometheus/client_golang/prometheus/promhttp"

	"rollcall/internal/text"
)

// Handler serves the daemon's endpoints. They are read-only, and none calls AWS.
func (a *Agent) Handler() http.Handler {
	mux := http.NewServeMux()
	// A compressor would cost more memory than a scrape this small saves.
	mux.Handle("GET /metrics", promhttp.HandlerFor(a.env.Registry, promhttp.HandlerOpts{DisableCompression: true}))
	mux.HandleFunc("GET /healthz", func(w http.ResponseWriter, _ *http.Request) {
		if err := a.Stuck(); err != nil {
			answer(w, false, err.Error())
			return
		}
		answer(w, true, "ok")
	})
	mux.HandleFunc("GET /readyz", func(w http.ResponseWriter, _ *http.Request) {
		s := a.Status()
		answer(w, s.Ready, string(s.State)+": "+s.Reason)
	})
	mux.HandleFunc("GET /status", func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		_ = text.WriteJSON(w, a.Status(), "  ") // it fails only if the client has gone
	})
	return mux
}

func answer(w http.ResponseWriter, ok bool, words string) {
	w.Header().Set("Content-Type", "text/plain; charset=utf-8")
	w.Header().Set("X-Content-Type-Options", "nosniff")
	if !ok {
		w.WriteHeader(http.StatusServiceUnavailable)
	}
	fmt.Fprintln(w, text.Line(words))
}
