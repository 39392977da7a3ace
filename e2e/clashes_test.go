package e2e

import (
	"strings"
	"testing"

	"github.com/midflight-dev/midflight/clusters"
	"github.com/midflight-dev/midflight/harness"
	"github.com/midflight-dev/midflight/results"
)

const (
	plainCharts = "from: ./old\nto: ./new\n"
	// helmsMarks have Helm adopt an object into the release app in namespace @-run.
	helmsMarks = ", labels: {app.kubernetes.io/managed-by: Helm}, " +
		"annotations: {meta.helm.sh/release-name: app, meta.helm.sh/release-namespace: @-run}"
)

func TestEveryClashIsNamedBeforeAnythingChanges(t *testing.T) {
	t.Parallel()
	n := newNeighbour(t)
	n.makes(crd("Box"), crd("Bag"), object("ClusterRole", "@-adopted"+helmsMarks), object("Namespace", "@-hooked"))
	for _, name := range strings.Fields("install upgrade rollback delete test refused looked-up served unless-there") {
		n.makes(object("ClusterRole", "@-"+name))
	}
	for _, name := range strings.Fields("applied patched seed-new switch") {
		n.makes(object("ConfigMap", name))
	}
	when := func(condition, manifest string) string {
		return "{{ if " + condition + " }}\n" + manifest + "{{ end }}\n"
	}
	said, outcome := n.run(n.scenario(`
namespace: @-run
from:
  chart: ./old
  before: [{apply: ./applied.yaml, namespace: @}]
to:
  chart: ./new
  after: [{patch: {object: cm/patched, with: {data: {a: b}}}, namespace: @}]
state:
  objects: [{apply: ./seed.yaml, namespace: @}]
`, files{
		"applied.yaml":      crd("Box") + object("ConfigMap", "applied"),
		"seed.yaml":         object("ConfigMap", "'seed-${{ id }}'"),
		"old/crds/bag.yaml": crd("Bag"),
		"old/templates/more.yaml": hook("ClusterRole", "@-install", "pre-install") +
			hook("Namespace", "@-hooked", "pre-install") + hook("ClusterRole", "@-rollback", "post-rollback") +
			hook("ClusterRole", "@-test", "test") + object("ClusterRole", "@-adopted") + object("Secret", "token") +
			when(`not (lookup "rbac.authorization.k8s.io/v1" "ClusterRole" "" "@-unless-there")`,
				object("ClusterRole", "@-unless-there")),
		"new/templates/more.yaml": hook("ClusterRole", "@-upgrade", "pre-upgrade") +
			hook("ClusterRole", "@-delete", "pre-delete") + object("ClusterRole", "@-refused") +
			when(`not (lookup "v1" "Secret" .Release.Namespace "token")`, `{{ fail "it needs the old release" }}`) +
			when(`lookup "v1" "ConfigMap" "@" "switch"`, object("ClusterRole", "@-looked-up")) +
			when(`.Capabilities.APIVersions.Has "@.test/v1/Box"`, object("ClusterRole", "@-served")),
	}), harness.Options{}, nil)

	clashes := []string{
		"CustomResourceDefinition/boxs.@.test", "ConfigMap/applied in namespace @", "ConfigMap/patched in namespace @",
		"ConfigMap/seed-new in namespace @", "Namespace/@-hooked",
	}
	for _, name := range strings.Fields("install upgrade rollback delete adopted refused looked-up served") {
		clashes = append(clashes, "ClusterRole/@-"+name)
	}
	n.wantSaid(said, clashes...)
	if outcome != nil || strings.Count(said, "\n  ") != len(clashes) {
		t.Errorf("the run began, or did not name just %d clashes:\n%s", len(clashes), said)
	}
	n.wantUnharmed()
	n.wantGone(object("Namespace", "@-run"))
}

func TestAClashIsBadInput(t *testing.T) {
	t.Parallel()
	n, in := newNeighbour(t), install(t)
	n.makes(object("ClusterRole", "@"))
	scenario := n.scenario(plainCharts, files{"old/templates/hook.yaml": hook("ClusterRole", "@", "pre-install")})
	n.wantSaid(in.run(2, "run", scenario, "--kubeconfig", n.cluster.Kubeconfig()), "ClusterRole/@ is there already")
	n.wantUnharmed()
}

func TestAFreshInstallsClashesAreFoundFirst(t *testing.T) {
	t.Parallel()
	n := newNeighbour(t)
	n.makes(object("Namespace", "@-run-fresh"))
	const database = "state: {databases: [{name: db, labels: {app: web}, sqlite: /db}]}\n"
	scenario := n.scenario(plainCharts+database+"namespace: @-run", files{
		"new/templates/more.yaml": object("ClusterRole", "@-both") +
			object("ClusterRole", "'{{ .Release.Namespace }}'"),
	})
	said, outcome := n.run(scenario, harness.Options{}, nil)
	n.wantSaid(said, "namespace @-run-fresh exists", "ClusterRole/@-both would belong to both")
	if outcome != nil || strings.Count(said, "\n") != 2 {
		t.Errorf("the run began, or did not name just two clashes:\n%s", said)
	}
}

func TestATenantsClashes(t *testing.T) {
	t.Parallel()
	n := newNeighbour(t)
	namespace, kubeconfig := tenant(t, n.cluster)
	cluster, err := clusters.Attach(t.Context(), kubeconfig)
	must(t, err)
	options, settings := harness.Options{Cluster: cluster, ExistingNamespace: true}, plainCharts+"namespace: "+namespace
	in := func(name string) string { return name + ", namespace: " + namespace }
	n.makes(object("ConfigMap", in("theirs")))

	said, _ := n.run(n.scenario(settings, files{
		"new/templates/more.yaml": hook("ConfigMap", "theirs", "pre-upgrade") + hook("ClusterRole", "@", "pre-upgrade"),
	}), options, nil)
	n.wantSaid(said, "ConfigMap/theirs in namespace "+namespace+" is there already",
		"ClusterRole/@ cannot be looked for")

	// A hook that the run does not fire need not be in the tenant's sight.
	said, _ = n.run(n.scenario(settings, files{
		"old/templates/more.yaml": hook("ConfigMap", "ours", "pre-install") + hook("ClusterRole", "@", "pre-delete"),
	}), options, nil)
	n.wantSaid(said, "wait until every stream is served")
	n.wantUnharmed()
	n.wantGone(object("ConfigMap", in("ours")), object("Service", in("web")))
}

func TestWhatAppearsAfterTheCheckIsUnharmed(t *testing.T) {
	t.Parallel()
	role := object("ClusterRole", "@")
	for name, test := range map[string]struct {
		step, before, theirs, template string
	}{
		"hook":    {"install", "", role, hook("ClusterRole", "@", "pre-install")},
		"adopted": {"install", "", object("ClusterRole", "@"+helmsMarks), role},
		"apply":   {"apply", "{apply: ./role.yaml}", role, ""},
		"patch":   {"patch", "{patch: {object: clusterrole/@, with: {metadata: {labels: {a: b}}}}}", role, ""},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			n := newNeighbour(t)
			settings := "namespace: @-run\nto: ./new\nfrom: {chart: ./old, before: [" + test.before + "]}"
			scenario := n.scenario(settings, files{
				"role.yaml": object("ClusterRole", "@, labels: {a: b}"), "old/templates/more.yaml": test.template,
			})
			arrive := func() { n.makes(test.theirs) }
			said, outcome := n.run(scenario, harness.Options{}, map[string]func(){test.step: arrive})
			n.wantSaid(said, "ClusterRole/@ is there, and this run did not make it")
			wantVerdict(t, outcome, results.Inconclusive)
			n.wantUnharmed()
			n.wantGone(object("Namespace", "@-run"))
		})
	}
}

func TestCleanUpTakesOnlyWhatTheRunMade(t *testing.T) {
	t.Parallel()
	for _, source := range []string{"old/crds/all.yaml", "old/templates/crds.yaml", "applied.yaml"} {
		t.Run(strings.NewReplacer("/", "-", ".yaml", "").Replace(source), func(t *testing.T) {
			t.Parallel()
			n := newNeighbour(t)
			ours := hook("ClusterRole", "@-hook", "pre-install") + hook("ConfigMap", "hook", "post-install") +
				object("ConfigMap", "kept, annotations: {helm.sh/resource-policy: keep}") + object("Namespace", "@-far")
			contents := files{
				"applied.yaml":            object("ConfigMap", "applied"),
				"fixtures.yaml":           object("Box", "ours") + object("Bag", "ours"),
				"old/templates/more.yaml": ours + object("ConfigMap", "replaced"),
			}
			contents[source] += crd("Box") + crd("Bag")
			scenario := n.scenario(`
namespace: @
to: ./new
from: {chart: ./old, before: [{apply: ./applied.yaml}], after: [{apply: ./fixtures.yaml}]}
`, contents)
			said, _ := n.run(scenario, harness.Options{ExistingNamespace: true}, map[string]func(){
				"wait until every stream": func() {
					n.makes(object("Box", "theirs"))
					n.replaces(object("ConfigMap", "replaced"))
					n.tidiesUp(n.parse(crd("Box"))[0])
				},
			})
			n.wantSaid(said, "CustomResourceDefinition/boxs.@.test is kept", "Box/theirs in namespace @")
			n.wantUnharmed()
			n.wantGone(ours, crd("Bag"), object("Box", "ours"), object("ConfigMap", "applied"),
				object("Service", "web"), object("Secret", "sh.helm.release.v1.app.v1"))
		})
	}
}
