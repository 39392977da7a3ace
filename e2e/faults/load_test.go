package faults

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"slices"
	"sync"
	"syscall"
	"time"
)

const (
	requestEvery   = 40 * time.Millisecond
	requestTimeout = 900 * time.Millisecond // less than TCP waits to repeat a lost SYN
)

// answer is the outcome of one request: the pod that served it, or how it failed.
type answer struct {
	sent         time.Time
	pod, failure string
}

// load sends requests on fresh connections at a steady rate.
type load struct {
	mu      sync.Mutex
	answers []answer
}

func startLoad(address string) (l *load, stop func()) {
	l = &load{}
	ctx, cancel := context.WithCancel(context.Background())
	var group sync.WaitGroup
	group.Go(func() {
		for tick := time.Tick(requestEvery); ctx.Err() == nil; <-tick {
			group.Go(func() {
				got := ask(address)
				l.mu.Lock()
				defer l.mu.Unlock()
				l.answers = append(l.answers, got)
			})
		}
	})
	return l, func() { cancel(); group.Wait() }
}

func ask(address string) answer {
	got := answer{sent: time.Now()}
	client := http.Client{Timeout: requestTimeout, Transport: &http.Transport{DisableKeepAlives: true}}
	response, err := client.Get("http://" + address)
	switch network, _ := errors.AsType[net.Error](err); {
	case err == nil:
		defer response.Body.Close()
		got.pod = response.Header.Get("X-Pod")
		if response.StatusCode != http.StatusOK {
			got.pod, got.failure = "", response.Status
		}
	case network != nil && network.Timeout():
		got.failure = "timeout"
	case errors.Is(err, syscall.ECONNREFUSED):
		got.failure = "refused"
	case errors.Is(err, syscall.EHOSTUNREACH):
		got.failure = "unreachable"
	default:
		got.failure = "cut"
	}
	return got
}

// tally counts the requests sent in a span.
type tally struct {
	pods, failures map[string]int
	total          int
	lastFailure    time.Time
}

// since leaves out the newest requests, among which only the failures would still be under way.
func (l *load) since(from time.Time) tally {
	l.mu.Lock()
	answers := slices.Clone(l.answers)
	l.mu.Unlock()
	sum := tally{pods: map[string]int{}, failures: map[string]int{}}
	until := time.Now().Add(-requestTimeout - 100*time.Millisecond)
	for _, got := range answers {
		if got.sent.Before(from) || got.sent.After(until) {
			continue
		}
		sum.total++
		if got.failure == "" {
			sum.pods[got.pod]++
			continue
		}
		sum.failures[got.failure]++
		if got.sent.After(sum.lastFailure) {
			sum.lastFailure = got.sent
		}
	}
	return sum
}

func (t tally) String() string { return fmt.Sprintf("served by %v, failed by %v", t.pods, t.failures) }
