package main

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/midflight-dev/midflight/internal/marker"
)

func expectNoSecret(t *testing.T, wantCode int, want string, args ...string) {
	t.Helper()
	if found := marker.Find([]byte(expect(t, wantCode, want, args...))); found != "" {
		t.Errorf("midflight %s printed a secret: %q", args[0], found)
	}
}

// The secrets that only a cluster shows, such as those in logs, are planted by TestNoSecretLeavesARun in e2e.
func TestNoSecretOfAScenarioOrOfAFlagIsSavedOrPrinted(t *testing.T) {
	manifests := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprint(w, "{apiVersion: v1, kind: ConfigMap, metadata: {name: m}}")
	}))
	defer manifests.Close()
	inProject(t, `# MARKER-comment
vars: {suffix: MARKER-var, given: ""}
values: {colour: "x-${{ suffix }}", pin: "${{ env.PIN }}", other: "${{ given }}"}
valuesFiles: [v.yaml]
from: {set: [colour=MARKER-set]}
before:
  - apply: `+manifests.URL+`/a.yaml?X-Amz-Signature=MARKER-signed
  - run: [tool, MARKER-bare]
streams:
  - {name: api, target: "web:80/?q=MARKER-query", body: MARKER-body, headers: {X-Tenant: MARKER-header}}
`)
	t.Setenv("PIN", "MARKER-env")
	writeFile(t, "v.yaml",
		`{dsn: "host=db password=MARKER-3", mirror: "https://MARKER-4@git.example", list: [--a, MARKER-5]}`)
	writeFile(t, "flag.yaml", "{note: MARKER-file, replicas: 2}")
	writeFile(t, "charts/shop-1.0.0/values.yaml", "{database: {login: MARKER-old}}")
	writeFile(t, "charts/shop-1.1.0/values.yaml", "{database: {login: MARKER-new}}")
	flags := []string{"s.yaml", "--values", "flag.yaml",
		"--set", `size=2,smtp=MARKER\,flag`, "--var", "given=MARKER-given"}
	expectNoSecret(t, exitPass, `"size":2`, append([]string{"plan"}, flags...)...)
	expectNoSecret(t, exitPass, "valuesDigest", append([]string{"plan", "--output", "json"}, flags...)...)
	expectNoSecret(t, exitPass, "database.login", append([]string{"lint", "--output", "json"}, flags...)...)
	expectNoSecret(t, exitInconclusive, "apply "+manifests.URL+"/a.yaml\n",
		append([]string{"run", "--out", "out"}, flags...)...)

	expectNoSecret(t, exitBadInput, "use midflight replay", "run", "out/scenario.yaml")
	expectNoSecret(t, exitBadInput, "--set or --values for smtp\n", "replay", "out")
	expectNoSecret(t, exitBadInput, "must be set: MIDFLIGHT_VARS_GIVEN\n", "replay", "out", "--set", `smtp=MARKER\,flag`)
	t.Setenv("MIDFLIGHT_VARS_GIVEN", "MARKER-given")
	expectNoSecret(t, exitBadInput, "the digest of its values was", "replay", "out", "--set", "smtp=MARKER-other")
	expectNoSecret(t, exitInconclusive, "install shop 1.0.0",
		"replay", "out", "--out", "again", "--set", `smtp=MARKER\,flag`)
	// All of the first run's values may be given again.
	expectNoSecret(t, exitInconclusive, "install shop 1.0.0",
		append([]string{"replay", "again", "--out", "third"}, flags[1:5]...)...)
	for _, out := range []string{"out", "again", "third"} {
		if err := marker.CheckFolder(out); err != nil {
			t.Error(err)
		}
	}
}

func TestAnInputErrorQuotesNoSecret(t *testing.T) {
	inProject(t, "")
	t.Setenv("PIN", "MARKER")
	writeFile(t, "charts/shop-1.1.0/values.schema.json", `{"properties": {"code": {"pattern": "^[0-9]+$"}}}`)
	for _, c := range []struct {
		scenario, values string
		flags            []string
		want             string
	}{
		{scenario: "rate: ${{ env.PIN }}", want: "is not a number"},
		{scenario: "streams: [{target: 'a:80', headers: 'X-Tenant: MARKER'}]", want: "needs keys and values"},
		{scenario: "values: MARKER", want: "needs keys and values"},
		{scenario: "values: {a: !!int MARKER}", want: "cannot decode"},
		{values: "MARKER", want: "expected keys and values"},
		{values: "a: *MARKER", want: "needs quotes"},
		{values: "a: {{ MARKER }}", want: "needs quotes"},
		{values: "~: MARKER", want: "map key"},
		{values: "code: MARKER", flags: []string{"--from", "N"}, want: "/code"},
		{flags: []string{"--set", "a=x,MARKER"}, want: "set a: key … has no value"},
		{flags: []string{"--set", "MARKER"}, want: "KEY=VALUE"},
		{flags: []string{"--var", "MARKER"}, want: "NAME=VALUE"},
		{flags: []string{"--from", "https://MARKER@127.0.0.1:0/x.tgz?a=MARKER-7"}, want: "127.0.0.1:0/x.tgz"},
	} {
		writeFile(t, "bad.yaml", "charts: ./charts\nto: latest\ntargets: [web:80/]\n"+c.scenario)
		writeFile(t, "v.yaml", c.values)
		for _, command := range []string{"plan", "lint"} {
			expectNoSecret(t, exitBadInput, c.want, append([]string{command, "bad.yaml", "-f", "v.yaml"}, c.flags...)...)
		}
	}
	writeFile(t, "v.yaml", "code: MARKER")
	expectNoSecret(t, exitPass, "refuses its values", "plan", "bad.yaml", "-f", "v.yaml")
	expectNoSecret(t, exitBadInput, "is not a target", "plan", "s.yaml", "--target", "web/?a=MARKER")
	expectNoSecret(t, exitBadInput, "unknown command", "https://MARKER@example.com")
}

func TestLoadKeepsNothingThatAServerEchoes(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		user, password, _ := r.BasicAuth()
		var fields map[string]string
		_ = json.Unmarshal(body, &fields)
		// The padding makes the excerpt end inside the last secret.
		said := fmt.Sprintf("%q %s %s:%s %s ", body, fields["card"], user, password, r.Header.Get("Authorization"))
		http.Error(w, said+strings.Repeat(".", 192-len(said))+r.URL.Query().Get("q"), http.StatusBadRequest)
	}))
	defer server.Close()
	out := t.TempDir()
	expectNoSecret(t, exitFail, "[redacted]", "load", server.URL+"/?q=MARKER-query", "--duration", "200ms",
		"--method", "POST", "--body", `{"card": "MARKER-body"}`, "--out", out,
		"-H", "Authorization: Basic "+base64.StdEncoding.EncodeToString([]byte("ann:MARKER")))
	if err := marker.CheckFolder(out); err != nil {
		t.Error(err)
	}
}
