package main

import (
	"os/exec"
	"regexp"
	"strings"
	"testing"

	"github.com/midflight-dev/midflight/scenarios"
)

const servedChart = `
{apiVersion: v1, kind: Service, metadata: {name: web},
 spec: {selector: {app: web}, ports: [{port: {{ .Values.port }}}]}}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: web}
spec:
  selector: {matchLabels: {app: web}}
  template:
    metadata: {labels: {app: web}}
    spec: {containers: [{name: app, image: "web:{{ .Chart.Version }}"}]}
`

func git(t *testing.T, args ...string) {
	t.Helper()
	settings := []string{"-c", "user.name=test", "-c", "user.email=test@example.com", "-c", "commit.gpgSign=false"}
	if said, err := exec.Command("git", append(settings, args...)...).CombinedOutput(); err != nil {
		t.Fatalf("git %s: %v: %s", args, err, said)
	}
}

// commitChart commits a version of ./shop, with any tags.
func commitChart(t *testing.T, version string, tags ...string) {
	t.Helper()
	writeFile(t, "shop/Chart.yaml", "{apiVersion: v2, name: shop, version: "+version+"}")
	git(t, "add", ".")
	git(t, "commit", "--allow-empty", "--message", version)
	for _, tag := range tags {
		git(t, "tag", tag)
	}
}

func inRepository(t *testing.T) {
	t.Chdir(t.TempDir())
	t.Setenv(scenarios.HelmVariable, "4")
	git(t, "init", "--initial-branch", "main")
	writeFile(t, "shop/templates/web.yaml", servedChart)
	writeFile(t, "shop/values.yaml", "port: 80")
}

func TestAChartAloneGetsItsOldReleaseFromGit(t *testing.T) {
	inRepository(t)
	commitChart(t, "1.0.0")
	expect(t, exitPass, "installed and restarted", "plan", "./shop")
	git(t, "switch", "--create", "feature")
	commitChart(t, "1.1.0")
	expect(t, exitPass, "the merge base with main", "plan", "./shop")
	git(t, "tag", "v1.1.0")
	commitChart(t, "1.1.1", "shop-1.1.1")
	commitChart(t, "1.1.2-rc.1", "v1.1.2-rc.1", "api-9.0.0")
	commitChart(t, "1.1.2", "v1.1.2")
	expect(t, exitPass, "old release: 1.1.1 at the git tag shop-1.1.1", "plan", "./shop")
	expect(t, exitPass, "install shop 1.0.0", "plan", "./shop", "--from", "git:main")
	expect(t, exitBadInput, `no tag, branch or commit "v7"`, "plan", "./shop", "--from", "git:v7")
	git(t, "clone", "--depth", "1", "--no-tags", "--no-local", ".", "shallow")
	expect(t, exitBadInput, "fetch-depth: 0", "plan", "./shallow/shop")
}

func TestAChartAloneGetsItsTargetsLegsAndSubcharts(t *testing.T) {
	inRepository(t)
	commitChart(t, "1.0.0", "v1.0.0")
	writeFile(t, "shop/Chart.yaml", `{apiVersion: v2, name: shop, version: 1.1.0,
  dependencies: [{name: db, version: 1.x, repository: "file://../db"}]}`)
	writeFile(t, "db/Chart.yaml", "{apiVersion: v2, name: db, version: 1.0.0}")
	writeFile(t, "shop/ci/plain-values.yaml", "")
	writeFile(t, "shop/ci/redis-values.yaml", "port: 6379")
	for _, want := range []string{
		"subchart of shop 1.1.0: db 1.0.0", "plan    shop/plain", "GET web:80/", "plan    shop/redis", "TCP web:6379",
	} {
		expect(t, exitPass, want, "plan", "./shop")
	}
	expect(t, exitBadInput, `did you mean "redis"`, "plan", "./shop", "--leg", "rediss")
}

func TestHelmsValueFlagsHaveHelmsMeaningAndOrder(t *testing.T) {
	inRepository(t)
	commitChart(t, "1.0.0")
	writeFile(t, "f.txt", "abc")
	flags := strings.Fields(`--set-literal l=a,b --set-string s=1 --set s=2,n=3
		--set-json n=4,j={"k":[1]} --set-file f=f.txt`)
	expect(t, exitPass, `{"f":"abc","j":{"k":[1]},"l":"a,b","n":3,"s":"1"}`,
		append([]string{"plan", "./shop"}, flags...)...)
}

func TestBadInputToDeployersAndTrafficIsRefusedBeforeAnyCluster(t *testing.T) {
	inRepository(t)
	commitChart(t, "1.0.0")
	const chart, load = "from: ./shop\nto: ./shop\n", "targets: [web:80/]\n"
	for scenario, want := range map[string]string{
		chart + load + "helm: 5":                                                       "takes 3, 4 or the path",
		chart + load + "helm: {version: 3, forceConflicts: true}":                      "Helm 3 has no --force-conflicts",
		chart + load + "helm: {postRenderer: ./x}":                                     "name of a plugin",
		chart + load + "overrides: {setFile: [a=absent]}":                              "absent",
		chart + load + "components: [{name: db}]":                                      "needs chart or deploy",
		chart + load + "components: [{name: shop, chart: ./shop}]":                     "also the name of the main release",
		chart + load + "components: [{name: db, chart: ./absent}]":                     "component db",
		chart + load + "components: [{name: a, from: ./shop, to: ./shop}]\norder: [a]": "must name each component",
		load + "deploy: [no-such-program]":                                             "no program that can be run",
		load + "deploy: [kubectl apply -k x]":                                          "takes a list",
		load + "deploy: [sh]\nvalues: {a: 1}":                                          "nothing would read Helm values",
		chart + "streams: [{target: 'web:80', journey: ['/${{ token }}']}]":            `earlier step gives "token"`,
		chart + "streams: [{target: 'web:80', journey: [{path: /, once: true}]}]":      "must end in steps that are repeated",
		chart + "streams: [{target: 'web:80', protocol: tcp, body: PING}]":             "must expect an answer",
		chart + "streams: [{target: 'web:80', protocol: tcp, hex: xyz}]":               "two hexadecimal digits",
		chart + "probes: [{kind: command, target: 'web:80', run: [ping]}]":             "needs image",
	} {
		writeFile(t, "s.yaml", scenario)
		expect(t, exitBadInput, want, "run", "s.yaml")
	}
	expect(t, exitBadInput, "--context needs --kubeconfig", "run", "./shop", "--context", "prod")
}

func TestComponentsAreInstalledFirstAndMovedInOrder(t *testing.T) {
	inRepository(t)
	commitChart(t, "1.0.0")
	writeFile(t, "s.yaml", `
from: ./shop
to: ./shop
targets: [web:80/]
components: [{name: a, from: ./shop, to: ./shop}, {name: b, from: ./shop, to: ./shop}, {name: db, deploy: [sh]}]
order: [b, shop, a]
path: [upgrade, rollback]`)
	var printed strings.Builder
	execute(t.Context(), []string{"plan", "s.yaml"}, &printed, &printed)
	var moves []string
	stepLine := regexp.MustCompile(`\d+  ((\w+: )?(install|upgrade|roll))`)
	for _, step := range stepLine.FindAllStringSubmatch(printed.String(), -1) {
		moves = append(moves, step[1])
	}
	const want = "db: install, a: install, b: install, install, b: upgrade, upgrade, a: upgrade, a: roll, roll, b: roll"
	if got := strings.Join(moves, ", "); got != want {
		t.Errorf("got %s in:\n%s", got, &printed)
	}
}
