package main

import (
	"fmt"
	"log"
	"net"
	"net/http"
	"os"
	"os/signal"
	"sync/atomic"
	"syscall"
	"time"
)

// The ways of leaving. Only drain is sound, and only behind a preStop sleep.
const (
	drain  = "drain"  // tell each connection to close, and wait until all have
	exit   = "exit"   // leave at once
	hangUp = "hangup" // close each connection as its next request arrives
	vanish = "vanish" // lose the network first, as when a sidecar or the CNI leaves before the app
)

// idleLimit is how long a leaving server waits on connections that carry nothing.
const idleLimit = 5 * time.Second

func serve(address string, routes http.Handler, shutdown string) error {
	terminate := make(chan os.Signal, 1)
	signal.Notify(terminate, syscall.SIGTERM)
	listener, err := net.Listen("tcp", address)
	if err != nil {
		return err
	}
	var leaving atomic.Bool
	var open, working atomic.Int64
	server := &http.Server{
		ReadHeaderTimeout: time.Minute,
		ConnState: func(_ net.Conn, state http.ConnState) {
			switch state {
			case http.StateNew:
				open.Add(1)
			case http.StateClosed, http.StateHijacked:
				open.Add(-1)
			}
		},
		Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			working.Add(1)
			defer working.Add(-1)
			if leaving.Load() && shutdown == hangUp {
				panic(http.ErrAbortHandler)
			}
			if leaving.Load() {
				w.Header().Set("Connection", "close") // Over HTTP/2 this sends a GOAWAY.
			}
			routes.ServeHTTP(w, r)
		}),
	}
	server.Protocols = new(http.Protocols)
	server.Protocols.SetHTTP1(true)
	server.Protocols.SetUnencryptedHTTP2(true)
	stopped := make(chan error, 1)
	go func() { stopped <- server.Serve(listener) }()
	select {
	case err := <-stopped:
		return err
	case <-terminate:
	}

	log.Printf("SIGTERM with %d connections open; leaving by %s", open.Load(), shutdown)
	switch shutdown {
	case exit:
		return nil
	case vanish:
		defer time.Sleep(3 * time.Second) // The node resets what is left once the pod is torn down.
		return dropNetwork()
	case drain, hangUp:
	default:
		return fmt.Errorf("SHUTDOWN cannot be %q", shutdown)
	}
	// Server.Shutdown would close idle connections, and that races with their next request.
	leaving.Store(true)
	close(farewell)
	if err := listener.Close(); err != nil {
		return err
	}
	<-stopped
	lastWork := time.Now()
	for open.Load()+working.Load() > 0 && time.Since(lastWork) < idleLimit {
		if working.Load() > 0 {
			lastWork = time.Now()
		}
		time.Sleep(10 * time.Millisecond)
	}
	return nil
}
