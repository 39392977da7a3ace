package main

import (
	"fmt"
	"io"
	"log"
	"net/http"
	"os"
	"slices"
	"strings"
	"sync"
	"time"
)

// The proxy presents these to the web tier.
const (
	tokenHeader    = "X-Shop-Token"
	protocolHeader = "X-Shop-Protocol"
)

func web() http.HandlerFunc {
	var (
		work     = duration("WORK")
		token    = os.Getenv("TOKEN")
		accepted = strings.Split(os.Getenv("PROTOCOLS"), ",")
		broken   = os.Getenv("BROKEN") == "true"
		counted  = os.Getenv("LOG_REQUESTS") == "true"
		helper   = os.Getenv("NEEDS")
		schema   = os.Getenv("SCHEMA")
		database = &limiter{every: duration("ADMIT_EVERY")}
	)
	return func(w http.ResponseWriter, r *http.Request) {
		if counted {
			log.Printf("took %s %s", r.URL.Path, r.Header.Get("X-Request-Id"))
		}
		refuse := func(status int, why string) {
			log.Printf("request %s: %d %s", r.Header.Get("X-Request-Id"), status, why)
			http.Error(w, why, status)
		}
		switch protocol := r.Header.Get(protocolHeader); {
		case r.Header.Get(tokenHeader) != token:
			refuse(http.StatusUnauthorized, "wrong token")
		case protocol != "" && !slices.Contains(accepted, protocol):
			refuse(http.StatusBadRequest, "unknown protocol "+protocol)
		case schema != "" && !exists(schema):
			refuse(http.StatusInternalServerError, "no such column")
		case broken:
			refuse(http.StatusInternalServerError, "no such template")
		case helper != "" && !answers(helper):
			refuse(http.StatusInternalServerError, "the helper does not answer")
		case !database.admit():
			refuse(http.StatusServiceUnavailable, "too busy")
		default:
			size, _ := io.Copy(io.Discard, r.Body) // A client that went away gets no answer either way.
			time.Sleep(work)
			fmt.Fprintf(w, "shop %s on %s read %d bytes\n", version, pod, size)
		}
	}
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

func answers(url string) bool {
	response, err := http.Get(url)
	return err == nil && response.Body.Close() == nil
}

// limiter admits one request in each interval, on average, with room for a burst.
type limiter struct {
	every time.Duration
	mu    sync.Mutex
	free  time.Time
}

func (l *limiter) admit() bool {
	const burst = 30
	l.mu.Lock()
	defer l.mu.Unlock()
	now := time.Now()
	if l.free.Before(now) {
		l.free = now
	}
	if l.every > 0 && l.free.Sub(now) > burst*l.every {
		return false
	}
	l.free = l.free.Add(l.every)
	return true
}
