package e2e

import (
	"crypto/rand"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

// litter is what a release can leave outside its namespace.
const litter = `
apiVersion: v1
kind: ConfigMap
metadata: {name: litter, namespace: default, finalizers: [example.com/never]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: litter, labels: {rbac.authorization.k8s.io/aggregate-to-view: "true"}}
rules: [{apiGroups: [example.com], resources: [things], verbs: [get]}]
`

// onKept names its namespace, so that one run's release would be in the way of the next.
const onKept = `
dir: builtin:reference
charts: ./charts
to: latest
namespace: shop
targets: [web:80/]
timing: {baseline: 2s, settle: 2s, stuckAfter: 5s}
path: [upgrade]
vars: {litter: ""}
legs:
  - name: sound
    images: &app [{name: "midflight.local/shop:${{ appVersion }}", go: ./app, env: {VERSION: "${{ appVersion }}"}}]
    before: [{apply: "${{ litter }}"}]
  - {name: abrupt, images: *app, values: {web: {preStopSeconds: 0, shutdown: exit}}}
  - {name: fault, images: *app, faults: [{kind: apiserver-outage, at: new-pod-ready, for: 3s}]}
  - {name: no-image}
  - name: spoiler
    images: *app
    before: [{namespace: kube-system, patch: {object: configmap/coredns, with: {data: {extra: text}}}}]
`

func TestAKeptClusterGivesTheVerdictsOfANewOne(t *testing.T) {
	if testing.Short() {
		t.Skip("it makes two clusters")
	}
	in, name := install(t), "e2e-"+strings.ToLower(rand.Text()[:6])
	for file, text := range map[string]string{"litter.yaml": litter, "kept.yaml": onKept} {
		if err := os.WriteFile(filepath.Join(in.dir, file), []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	first := in.run(0, "cluster", "up", name)
	t.Cleanup(func() { _ = in.command("cluster", "down", name).Run() }) // The test may have done so.
	run := func(code int, leg string, flags ...string) string {
		t.Helper()
		return in.run(code, append([]string{
			"run", "kept.yaml", "--leg", leg, "--var", "litter=./litter.yaml", "--cluster", name, "--out", runDir(t),
		}, flags...)...)
	}
	reused := run(0, "sound") + run(1, "abrupt", "--keep") + run(0, "fault") + run(3, "no-image") + run(0, "spoiler")
	if strings.Contains(reused, "creating cluster") {
		t.Errorf("a cluster that could be cleaned was replaced:\n%s", reused)
	}
	wantText(t, run(2, "sound", "--nodes", "3"), "1 of the 3 nodes")
	second := run(0, "sound")
	wantText(t, second, "ConfigMap/coredns in kube-system was changed")
	in.leftNoCluster(first)
	wantText(t, in.run(0, "cluster", "list"), "ready")

	node := clusterName.FindStringSubmatch(second)[1] + "-control-plane"
	if said, err := exec.Command("docker", "kill", node).CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, said)
	}
	wantText(t, in.run(0, "cluster", "list"), "to be replaced: a node has been stopped")
	in.run(0, "cluster", "down", name)
	in.leftNoCluster(second)
	wantText(t, run(2, "sound"), "no cluster named "+name)
}

func wantText(t *testing.T, output, text string) {
	t.Helper()
	if !strings.Contains(output, text) {
		t.Errorf("%q is not in:\n%s", text, output)
	}
}
