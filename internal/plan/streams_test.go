package plan

import (
	"encoding/pem"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/midflight-dev/midflight/scenarios"
	"github.com/midflight-dev/midflight/traffic"
)

func TestFissionsErrorsAreAttributedInBothStylesOverTLS(t *testing.T) {
	t.Setenv("XDG_CACHE_HOME", t.TempDir())
	legs, err := scenarios.Load("builtin:fission", scenarios.Flags{Legs: []string{"n-1"}})
	if err != nil {
		t.Fatal(err)
	}
	for _, c := range []struct {
		status                int
		component, body, want string
	}{
		{200, "", "hello from a pod", "ok"},
		{429, "executor", `{"component":"executor","reason":"capacity_exceeded"}`, "platform executor capacity_exceeded"},
		{429, "", "error sending request to function", "platform executor capacity_exceeded"},
		{500, "", "error sending request to function", "platform router error_sending_request"},
		{504, "", "", "platform timeout function_timeout"},
		{500, "", "the function's own error", "unattributed"},
		{200, "", "another page", "unattributed"},
	} {
		server := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			if c.component != "" {
				w.Header().Set("X-Fission-Component", c.component)
			}
			w.WriteHeader(c.status)
			fmt.Fprint(w, c.body)
		}))
		written := legs[0].Streams[0]
		written.TLS = &scenarios.TLS{CAFile: filepath.Join(t.TempDir(), "ca.pem")}
		authority := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})
		if err := os.WriteFile(written.TLS.CAFile, authority, 0o600); err != nil {
			t.Fatal(err)
		}
		stream, err := BuildRequest(written, server.URL, legs[0].Attribution)
		if err != nil {
			t.Fatal(err)
		}
		sample := traffic.Probe(t.Context(), stream)
		server.Close()
		got := strings.TrimSpace(fmt.Sprint(sample.Class, " ", sample.Failure.Component, " ", sample.Failure.Reason))
		if got != c.want {
			t.Errorf("%d %q: got %q, want %q", c.status, c.body, got, c.want)
		}
	}
	var names []string
	for _, metric := range legs[0].Metrics {
		names = append(names, metric.Name)
	}
	if want := strings.Fields(`poolmgr_transport_failures poolmgr_platform_attributed poolmgr_unattributed_errors
		newdeploy_transport_failures newdeploy_platform_attributed newdeploy_unattributed_errors
		warm_pod_survival`); !slices.Equal(names, want) {
		t.Errorf("Fission's figures are %q", names)
	}
}

func TestAPlanNamesEveryPatchOfTheOldReleaseAndRefusesAHoldOfNothing(t *testing.T) {
	chart, err := filepath.Abs("../../scenarios/reference/chart")
	if err != nil {
		t.Fatal(err)
	}
	const patch = "[{patch: {object: deployment/%s, with: {spec: {}}}}]"
	for text, want := range map[string]string{
		fmt.Sprintf("to: {before: "+patch+", after: "+patch+"}", "old", "new"): "[patch deployment/old]",

		"path: [{hold: {for: 5s, old: [wbe]}}]": `s.yaml:2: the chart renders no Deployment "wbe"`,
	} {
		path := filepath.Join(t.TempDir(), "s.yaml")
		if err := os.WriteFile(path, []byte("targets: [web:80/]\n"+text), 0o600); err != nil {
			t.Fatal(err)
		}
		legs, err := scenarios.Load(path, scenarios.Flags{From: "N", To: chart})
		if err != nil {
			t.Fatal(err)
		}
		p, err := Resolve(t.Context(), legs[0], nil)
		got := fmt.Sprint(err)
		if err == nil {
			got = fmt.Sprint(p.Record.Alterations)
		}
		if !strings.Contains(got, want) {
			t.Errorf("%s: got %s, want %s", text, got, want)
		}
	}
}
