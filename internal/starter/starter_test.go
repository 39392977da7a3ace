package starter

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/midflight-dev/midflight/internal/kube/apply"
	"github.com/midflight-dev/midflight/scenarios"
)

const rendered = `
apiVersion: v1
kind: Service
metadata: {name: web}
spec:
  selector: {app: web}
  ports:
    - {name: secure, port: 443, targetPort: tls}
    - {name: http, port: 8080}
    - {name: redis, port: 6379}
    - {name: grpc, port: 9999}
    - {name: http-metrics, port: 9090}
    - {name: http-quic, port: 444, protocol: UDP}
---
apiVersion: v1
kind: Service
metadata: {name: nobodys}
spec: {selector: {app: other}, ports: [{name: http, port: 80}]}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: web}
spec:
  template:
    metadata: {labels: {app: web, tier: front}}
    spec:
      initContainers: [{image: "migrate:v1.4"}, {image: "other:11.4"}]
      containers:
        - image: "web:1\nrelease: planted"
          ports: [{name: tls, containerPort: 8443}]
          readinessProbe: {httpGet: {path: /ready, port: tls, scheme: HTTPS}}
          livenessProbe: {httpGet: {path: 'alive?a="b"', port: 8443, scheme: HTTPS}}
`

func TestTheScenarioLoadsAndAimsAtWhatSpeaksHTTP(t *testing.T) {
	objects, err := apply.ParseManifests("rendered", []byte(rendered))
	if err != nil {
		t.Fatal(err)
	}
	text, err := Scenario(Chart{From: "N-1", To: "./my chart", Objects: objects, AppVersion: "1.4"})
	path := filepath.Join(t.TempDir(), "upgrade.yaml")
	if err != nil || os.WriteFile(path, []byte(text), 0o600) != nil {
		t.Fatal(err)
	}
	legs, err := scenarios.Load(path, scenarios.Flags{})
	if err != nil {
		t.Fatalf("%v\n%s", err, text)
	}
	var got []string
	for _, s := range legs[0].Streams {
		got = append(got, fmt.Sprint(s.Target.Port, " ", s.Target.Path, " ", s.TLS != nil, " ", s.Fresh))
	}
	want := []string{`443 /alive?a="b" true false`, `443 /alive?a="b" true true`, "8080 / false false",
		"8080 / false true"}
	if !slices.Equal(got, want) || legs[0].To.Chart != "./my chart" || legs[0].Release != "" ||
		!strings.Contains(text, `# - {name: "web:6379/fresh"`) {
		t.Errorf("got %q from:\n%s", got, text)
	}
	for _, offered := range []string{`"migrate:v${{ appVersion }}"`, `"other:11.4"`,
		`"web:9999/grpc.health.v1.Health/Check", protocol: grpc}`} {
		if !strings.Contains(text, offered) {
			t.Errorf("it does not offer %s:\n%s", offered, text)
		}
	}
	if _, err := Scenario(Chart{Objects: objects[1:]}); err == nil {
		t.Error("a chart with nothing to aim at got a scenario")
	}
}
