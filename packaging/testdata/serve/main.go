// Command serve serves the test host's packages on its loopback.
package main

import (
	"log"
	"net/http"
)

func main() { log.Fatal(http.ListenAndServe("127.0.0.1:8000", http.FileServer(http.Dir("/srv")))) }
