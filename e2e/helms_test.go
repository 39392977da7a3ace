package e2e

import (
	"cmp"
	"crypto/rand"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/midflight-dev/midflight/harness"
	"github.com/midflight-dev/midflight/results"
	"github.com/midflight-dev/midflight/scenarios"
)

// divergence is an upgrade that one major version of Helm takes and the other refuses.
type divergence struct {
	// The candidate has this text in place of that of the old release.
	was, now string
	// byHand is a patch of the old release's Deployment, and values is the candidate's file of them.
	byHand, values string
	// refusedBy is the Helm that refuses it.
	refusedBy string
}

const (
	oneVariable = "- {name: SHUTDOWN, value: drain}"
	podSpec     = "      containers:"
	replicas    = "  replicas: 1"
)

var divergences = map[string]divergence{
	"duplicate-env": {was: oneVariable, now: oneVariable + "\n            " + oneVariable, refusedBy: "4"},
	"duplicate-port": {
		was: "          env:", refusedBy: "4",
		now: "          ports: [{name: a, containerPort: 8080}, {name: b, containerPort: 8080}]\n          env:",
	},
	"duplicate-host-alias": {
		was: podSpec, refusedBy: "4",
		now: "      hostAliases: [{ip: 127.0.0.2, hostnames: [a]}, {ip: 127.0.0.2, hostnames: [b]}]\n" + podSpec,
	},
	"unknown-field":    {was: replicas, now: replicas + "\n  replicaCount: 1", refusedBy: "4"},
	"to-recreate":      {was: replicas, now: replicas + "\n  strategy: {type: Recreate}", refusedBy: "4"},
	"replicas-by-hand": {byHand: `{"spec":{"replicas":2}}`, refusedBy: "4"},
	"env-by-hand": {
		byHand:    `{"spec":{"template":{"spec":{"containers":[{"name":"app","env":[{"name":"WORK","value":"2ms"}]}]}}}}`,
		refusedBy: "4",
	},
	"must-to-yaml": {was: replicas, now: "  replicas: {{ mustToYaml 1 }}", refusedBy: "3"},
	"second-document": {
		was: replicas, now: `  replicas: {{ required "give it" .Values.count }}`, values: "a: 1\n---\ncount: 1\n",
		refusedBy: "3",
	},
	"asks-for-helm-4": {
		was: replicas, refusedBy: "3",
		now: replicas + `{{ if not (semverCompare ">=4.0.0-0" .Capabilities.HelmVersion.Version) }}{{ fail "no" }}{{ end }}`,
	},
}

// write returns a folder with the charts old and new, the candidate's values and a scenario.
func (d divergence) write(t *testing.T) string {
	base, err := os.ReadFile("../examples/kustomize/base/web.yaml")
	must(t, err)
	manifest := strings.NewReplacer("  replicas: 2", replicas, "shop-kustomize", "shop:tier",
		oneVariable, oneVariable+"\n            - {name: WORK, value: 1ms}",
		"      labels: {app: web}", "      labels: {app: web, edition: v{{ .Chart.Version }}}").Replace(string(base))
	app, err := filepath.Abs("../scenarios/reference/app")
	must(t, err)
	byHand := ""
	if d.byHand != "" {
		byHand = ", after: [{patch: {object: deployment/web, with: " + d.byHand + "}}]"
	}
	dir := t.TempDir()
	for name, text := range map[string]string{
		"old/Chart.yaml": "{apiVersion: v2, name: shop, version: 1.0.0}", "old/templates/web.yaml": manifest,
		"new/Chart.yaml":         "{apiVersion: v2, name: shop, version: 1.1.0}",
		"new/templates/web.yaml": strings.Replace(manifest, d.was, d.now, 1),
		"values.yaml":            cmp.Or(d.values, "{}"),
		"upgrade.yaml": fmt.Sprintf(`
from: {chart: ./old%s}
to: {chart: ./new, valuesFiles: [values.yaml]}
images: [{name: "midflight.local/shop:tier", go: %q}]
streams: [{target: "web:80/", rate: 15}]
timing: {baseline: 1s, settle: 1s}
path: [upgrade]`, byHand, app),
	} {
		must(t, os.MkdirAll(filepath.Dir(filepath.Join(dir, name)), 0o755))
		must(t, os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600))
	}
	return dir
}

// isRefused has the real Helm make the upgrade. Its namespace allows no pod, since none is needed.
func (d divergence) isRefused(t *testing.T, dir, helm, kubeconfig string) bool {
	namespace := "real-" + strings.ToLower(rand.Text()[:8])
	run := func(program string, args ...string) error {
		command := exec.Command(program, append(args, "--kubeconfig", kubeconfig, "--namespace", namespace)...)
		command.Dir = dir
		if said, err := command.CombinedOutput(); err != nil {
			return fmt.Errorf("%s: %w: %s", args[0], err, said)
		}
		return nil
	}
	must(t, run("kubectl", "create", "namespace", namespace))
	defer func() { must(t, run("kubectl", "delete", "namespace", namespace, "--wait=false")) }()
	must(t, run("kubectl", "create", "quota", "none", "--hard", "pods=0"))
	must(t, run(helm, "install", "shop", "./old"))
	if d.byHand != "" {
		must(t, run("kubectl", "patch", "deployment/web", "--patch", d.byHand))
	}
	err := run(helm, "upgrade", "shop", "./new", "--values", "values.yaml")
	t.Logf("the real Helm: %v", err)
	return err != nil
}

func (d divergence) test(t *testing.T, major string) {
	t.Parallel()
	dir := d.write(t)
	legs, err := scenarios.Load(filepath.Join(dir, "upgrade.yaml"), scenarios.Flags{Helm: scenarios.Helm{Version: major}})
	must(t, err)
	isRefused := d.isRefused(t, dir, tool(t, "helm"+major), borrow(t.Context(), t, legs[0]).Kubeconfig())
	if isRefused != (d.refusedBy == major) {
		t.Errorf("whether the real Helm %s refuses it is %v", major, isRefused)
	}
	testUpgrade(t, legs[0], true, func(t *testing.T, outcome *harness.Outcome) {
		rejected := slices.ContainsFunc(outcome.Result.Findings, func(f results.Finding) bool {
			return f.Check == "upgrade-rejected"
		})
		switch {
		case rejected != isRefused:
			t.Errorf("whether midflight's Helm refuses it is %v: %q", rejected, outcome.Result.Reasons)
		case isRefused || strings.Contains(d.now, "Recreate"):
			wantVerdict(t, outcome, results.Fail)
		default:
			passes(t, outcome)
		}
	})
}

func TestHelmsAgreeWithTheRealOnes(t *testing.T) {
	needTools(t)
	t.Parallel()
	for name, d := range divergences {
		for _, major := range []string{"3", "4"} {
			t.Run(name+"/"+major, func(t *testing.T) { d.test(t, major) })
		}
	}
}

// Helm 4 keeps to client-side patches for a release that Helm 3 installed, and so takes what it would refuse.
func TestHelmsShareARelease(t *testing.T) {
	t.Parallel()
	scenario := filepath.Join(divergences["duplicate-env"].write(t), "upgrade.yaml")
	legs, err := scenarios.Load(scenario, scenarios.Flags{Helm: scenarios.Helm{Version: "4", InstallWith: "3"}})
	must(t, err)
	testUpgrade(t, legs[0], true, func(t *testing.T, outcome *harness.Outcome) {
		passes(t, outcome)
		wantFinding(t, outcome, "helms-differ", "Deployment/web", "Helm 4")
		if by := outcome.Result.Deployers[0]; by.Version[0] != '4' || by.InstalledWith[0] != '3' {
			t.Errorf("it was deployed by %+v", by)
		}
	})
}
