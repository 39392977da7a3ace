package load

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/midflight-dev/midflight/internal/chart"
	"github.com/midflight-dev/midflight/internal/kube/apply"
	"github.com/midflight-dev/midflight/internal/plan"
	"github.com/midflight-dev/midflight/results"
	"github.com/midflight-dev/midflight/traffic"
)

func stopOf(t *testing.T, manifests ...string) (stop plan.Stop) {
	for _, manifest := range manifests {
		objects, err := apply.ParseManifests("test", []byte(manifest))
		if err != nil {
			t.Fatal(err)
		}
		stop.Rendered = append(stop.Rendered, chart.Object{Unstructured: objects[0]})
	}
	return stop
}

func object(apiVersion, kind, name string) string {
	return fmt.Sprintf("apiVersion: %s\nkind: %s\nmetadata: {name: %s}", apiVersion, kind, name)
}

// recorded returns a driver's events so far.
func recorded(t *testing.T, d *Driver) []results.Event {
	dir, err := results.Open(d.Recording.Path())
	if err != nil {
		t.Fatal(err)
	}
	return dir.Events
}

func TestWhatGetsNoLoadIsListedOnce(t *testing.T) {
	d, _ := driverOn(t, "web")
	web, admin := object("v1", "Service", "web"), object("v1", "Service", "admin")
	d.Plan.Stops = []plan.Stop{
		stopOf(t, web, admin, object("serving.knative.dev/v1", "Service", "other")),
		stopOf(t, web, admin, object("networking.k8s.io/v1", "Ingress", "web")),
	}
	d.listUnloaded(false)
	if err := d.open(t.Context(), d.Plan.Streams[0].Target); err != nil {
		t.Fatal(err)
	}
	var got []string
	for _, event := range recorded(t, d) {
		if event.NotTested != nil {
			got = append(got, fmt.Sprintf("%s: %.13s", event.NotTested.What, event.NotTested.Why))
		}
	}
	want := []string{"Service/admin: no load was a", "Ingress/web: no controller", "Service/web: the load went"}
	if !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestAgentsKeepOutOfTheChartsQuota(t *testing.T) {
	d, _ := driverOn(t, "web")
	p := d.Plan
	p.Namespace, p.Stops = "shop", []plan.Stop{{}}
	p.Record.Agents = 1
	inRelease := func() bool { return agentSpec(p).Namespace == "shop" }
	if !inRelease() {
		t.Error("with no quota, the agents left the release's namespace")
	}
	p.Stops = append(p.Stops, stopOf(t, object("v1", "ResourceQuota", "pods")))
	if inRelease() {
		t.Error("the agents count against the quota")
	}
	p.Leg.Agents.Labels = map[string]string{"role": "client"}
	if !inRelease() {
		t.Error("agents with labels left the namespace whose policies those are for")
	}
}

func TestAnAgentTrustsWhatThisMachineDoes(t *testing.T) {
	path := filepath.Join(t.TempDir(), "bundle")
	if err := os.WriteFile(path, []byte("machine"), 0o600); err != nil {
		t.Fatal(err)
	}
	t.Setenv("SSL_CERT_FILE", path)
	for want, settings := range map[string]*traffic.TLS{
		"machine": {}, "own": {Authorities: []byte("own")}, "": {Insecure: true},
	} {
		if got := string(withAuthorities(settings).Authorities); got != want {
			t.Errorf("%+v: got %q, want %q", settings, got, want)
		}
	}
}
