// Command runtime is a small Fission environment. A function's package is a Go text template,
// which is run for each request with the pod's name, the method and the body.
package main

import (
	"bytes"
	"encoding/json"
	"io"
	"log"
	"net/http"
	"os"
	"os/signal"
	"sync/atomic"
	"syscall"
	"text/template"
	"time"
)

type call struct{ Pod, Method, Body string }

var (
	pod      = os.Getenv("HOSTNAME")
	function atomic.Pointer[template.Template]
)

func main() {
	log.SetFlags(log.Ltime | log.Lmicroseconds | log.LUTC)
	http.HandleFunc("POST /v2/specialize", specialize)
	http.HandleFunc("/", invoke)
	server := &http.Server{Addr: ":8888", ReadHeaderTimeout: time.Minute}
	go func() { log.Fatal(server.ListenAndServe()) }()

	// Fission drains a function pod with a preStop sleep, which has passed by the time that the signal comes.
	terminate := make(chan os.Signal, 1)
	signal.Notify(terminate, syscall.SIGTERM)
	<-terminate
	log.Print("SIGTERM; leaving")
}

// specialize loads the package that Fission's fetcher has put on the shared volume.
func specialize(w http.ResponseWriter, r *http.Request) {
	var request struct {
		Path string `json:"filepath"`
	}
	if err := json.NewDecoder(r.Body).Decode(&request); err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	loaded, err := template.ParseFiles(request.Path)
	if err != nil {
		log.Print(err)
		http.Error(w, err.Error(), http.StatusInternalServerError)
		return
	}
	function.Store(loaded)
	log.Printf("loaded %s", request.Path)
}

func invoke(w http.ResponseWriter, r *http.Request) {
	w.Header().Set("X-Function-Pod", pod)
	loaded := function.Load()
	if loaded == nil {
		http.Error(w, "no package is loaded", http.StatusServiceUnavailable)
		return
	}
	body, err := io.ReadAll(http.MaxBytesReader(w, r.Body, 1<<20))
	var answer bytes.Buffer
	if err == nil {
		err = loaded.Execute(&answer, call{pod, r.Method, string(body)})
	}
	if err != nil {
		http.Error(w, err.Error(), http.StatusInternalServerError)
		return
	}
	_, _ = answer.WriteTo(w) // the router may be gone
}
