// Command serve serves the test host's packages on its loopback. It is also the host's
// metadata: the sandbox's, with a Spot notice while the file /srv/spot exists.
package main

import (
	"log"
	"net/http"
	"net/http/httputil"
	"net/url"
)

func main() {
	http.Handle("/", http.FileServer(http.Dir("/srv")))
	http.Handle("/latest/", httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: "127.0.0.1:19471"}))
	http.HandleFunc("/latest/meta-data/spot/instance-action", func(w http.ResponseWriter, r *http.Request) {
		http.ServeFile(w, r, "/srv/spot")
	})
	log.Fatal(http.ListenAndServe("127.0.0.1:8000", nil))
}
