package probes

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/midflight-dev/midflight/traffic"
)

// forgetful stores what it is sent, but for the writes that it is told to mishandle. It names each write twice.
func forgetful(t *testing.T) *httptest.Server {
	var mu sync.Mutex
	var stored []string
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		mu.Lock()
		defer mu.Unlock()
		if r.Method == http.MethodGet {
			wanted := r.URL.Query().Get("id")
			if r.URL.Path == "/search" {
				fmt.Fprint(w, "results for ", wanted, ": ")
			} else if wanted != "" && !slices.Contains(stored, wanted) {
				http.Error(w, "there is no "+wanted, http.StatusNotFound)
			}
			for _, id := range stored {
				if wanted == "" || wanted == id {
					fmt.Fprintf(w, `{"id":%q,"url":"/orders/%s"}`, id, id)
				}
			}
			return
		}
		body, _ := io.ReadAll(r.Body)
		copies := map[string]int{"p-1": 0, "p-2": 2, "p-4": 0}
		count, mishandled := copies[string(body)]
		if !mishandled {
			count = 1
		}
		stored = append(stored, slices.Repeat([]string{string(body)}, count)...)
		if string(body) == "p-3" || string(body) == "p-4" {
			panic(http.ErrAbortHandler)
		}
	}))
	t.Cleanup(server.Close)
	return server
}

func TestAWriteThatGotNoAnswerMayGoEitherWay(t *testing.T) {
	for _, readBack := range []string{"/orders", "/orders?id=${{ id }}", "/search?id=${{ id }}"} {
		t.Run(readBack, func(t *testing.T) {
			// An audit that misses a write waits out the timeout, so the cases wait together.
			t.Parallel()
			server := forgetful(t)
			writes := &Writes{Way: Direct, Prefix: "p-", ReadBack: readBack, Request: traffic.Stream{
				URL: "http://store/orders", Address: server.Listener.Addr().String(), Method: http.MethodPost,
				Body: []byte("${{ id }}"), Timeout: 5 * time.Second,
			}}
			writes.Attempt(t.Context(), "p-w1-x")
			if err := writes.Calibrate(t.Context(), "p-w1-x"); err != nil {
				t.Fatal(err)
			}
			for number := range 12 {
				writes.Attempt(t.Context(), fmt.Sprint("p-", number))
			}
			audit, err := writes.Audit(t.Context())
			if got := fmt.Sprint(audit); err != nil || got != "{10 [p-1] [p-2]}" {
				t.Errorf("%s: got %s, %v", readBack, got, err)
			}
			soon, cancel := context.WithTimeout(t.Context(), 300*time.Millisecond)
			if err := writes.Calibrate(soon, "p-w2-x"); err == nil {
				t.Errorf("%s: a write that is not there passed for proof that reading back works", readBack)
			}
			cancel()
		})
	}
}

func TestClassesOfAPIErrors(t *testing.T) {
	internal := func(text string) error { return apierrors.NewInternalError(errors.New(text)) }
	for want, err := range map[string]error{
		"transport timeout":                   fmt.Errorf("Post: %w", context.DeadlineExceeded),
		"transport refused":                   syscall.ECONNREFUSED,
		"platform status webhook unreachable": internal(`failed calling webhook "w": no endpoints available`),
		"platform status webhook untrusted":   internal(`failed calling webhook "w": x509: unknown authority`),
		"platform status webhook denied":      apierrors.NewBadRequest(`admission webhook "w" denied the request: no`),
		"platform status apiserver Timeout":   apierrors.NewTimeoutError("slow", 1),
		"unattributed status":                 apierrors.NewNotFound(schema.GroupResource{}, "a"),
	} {
		s := classify("create", "id", err)
		got := strings.TrimSpace(fmt.Sprintln(s.Class, s.Failure.Kind, s.Failure.Component, s.Failure.Reason))
		if got != want {
			t.Errorf("%v: got %q, want %q", err, got, want)
		}
	}
}
