package helm

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/midflight-dev/midflight/internal/deploy"
	"github.com/midflight-dev/midflight/internal/kube/kubetest"
)

func wantStatus(t *testing.T, client *Client, want string) {
	t.Helper()
	status, revision, err := client.Status()
	kubetest.Must(t, err)
	kubetest.WantText(t, fmt.Sprint(revision, " ", status), want)
}

func TestAnUpgradeThatIsNotKilledSucceeds(t *testing.T) {
	server, client := installed(t, nil)
	var manager atomic.Value
	server.Intercept(func(_ http.ResponseWriter, r *http.Request) bool {
		if r.Method == http.MethodPatch {
			manager.Store(r.URL.Query().Get("fieldManager"))
		}
		return false
	})
	lines := 0
	client.log = func(string) { lines++ }
	next := nextChart(t, kubetest.HookJob("migrate", "pre-upgrade")+ending("Complete"))
	hooks, err := client.UpgradeUntil(t.Context(), make(chan struct{}), next, Options{})
	kubetest.Must(t, err)
	kubetest.WantText(t, storedSettings(server), "new 2")
	kubetest.WantText(t, outcomes(hooks), "[migrate:Succeeded]")
	kubetest.WantText(t, manager.Load(), "helm")
	if lines == 0 {
		t.Error("Helm's progress was not passed on")
	}
	wantStatus(t, client, "2 deployed")
}

func TestAnUpgradeThatIsNotKilledKeepsTheClassOfItsError(t *testing.T) {
	for class, hook := range map[error]string{deploy.ErrRejected: ending("Failed"), deploy.ErrTimedOut: ""} {
		_, client := installed(t, nil)
		options := Options{}
		if hook == "" {
			options.Timeout = 50 * time.Millisecond
		}
		next := nextChart(t, kubetest.HookJob("migrate", "pre-upgrade")+hook)
		hooks, err := client.UpgradeUntil(t.Context(), make(chan struct{}), next, options)
		wantBlame(t, err, class)
		kubetest.WantText(t, outcomes(hooks), "[migrate:Failed]")
	}
}

func TestACancelledUpgradeIsMarkedFailedThoughItCouldBeKilled(t *testing.T) {
	server, client := installed(t, nil)
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	server.On(http.MethodGet, "/jobs", func(http.ResponseWriter) bool { cancel(); return false })
	next := nextChart(t, kubetest.HookJob("migrate", "pre-upgrade"))
	_, err := client.UpgradeUntil(ctx, make(chan struct{}), next, Options{})
	if !errors.Is(err, context.Canceled) {
		t.Errorf("got %v, want a cancellation", err)
	}
	wantStatus(t, client, "2 failed")
}

// A Helm that is only cancelled would go on to mark its revision as failed.
func TestAKilledHelmSendsNothingMore(t *testing.T) {
	hook := kubetest.HookJob("migrate", "pre-upgrade")
	for name, test := range map[string]struct{ method, suffix, template, status string }{
		"before the revision":   {http.MethodGet, "/secrets", "", "1 deployed"},
		"in the guard's look":   {http.MethodGet, "/migrate", hook, "2 pending-upgrade"},
		"in a hook":             {http.MethodGet, "/jobs", hook, "2 pending-upgrade"},
		"with no guard":         {http.MethodGet, "/jobs", hook, "2 pending-upgrade"},
		"in a patch":            {http.MethodPatch, "/settings", "", "2 pending-upgrade"},
		"in storing the result": {http.MethodPut, ".web.v1", "", "2 pending-upgrade"},
	} {
		t.Run(name, func(t *testing.T) {
			server, client := installed(t, nil)
			if name == "with no guard" {
				client.ledger = nil
			}
			kill := make(chan struct{})
			var killed atomic.Bool
			server.Intercept(func(_ http.ResponseWriter, r *http.Request) bool {
				if killed.Load() {
					t.Errorf("%s %s came after the kill", r.Method, r.URL)
				} else if r.Method == test.method && strings.HasSuffix(r.URL.Path, test.suffix) {
					killed.Store(true)
					close(kill)
					<-r.Context().Done()
					return true
				}
				return false
			})
			hooks, err := client.UpgradeUntil(t.Context(), kill, nextChart(t, test.template), Options{})
			if !errors.Is(err, deploy.ErrKilled) || hooks != nil {
				t.Errorf("got %v and hooks %v", err, hooks)
			}
			wantBlame(t, err, nil)
			server.Intercept(nil)
			wantStatus(t, client, test.status)
			revision, err := client.LastDeployed()
			kubetest.Must(t, err)
			kubetest.WantText(t, revision, "1")
		})
	}
}
