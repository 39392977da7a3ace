package lint

import (
	"slices"
	"strings"
	"testing"

	"github.com/midflight-dev/midflight/results"
)

// severityOf is that of the check's first finding, or nothing if it has none.
func severityOf(t *testing.T, u upgrade, of check) results.Severity {
	t.Helper()
	found := u.lint(t).Findings
	at := slices.IndexFunc(found, func(f results.Finding) bool { return f.Check == string(of) })
	if at < 0 {
		return ""
	}
	return found[at].Severity
}

func updatedBy(kind, strategy string) side {
	return edit("kind: Deployment", "kind: "+kind).and(inSpec("updateStrategy: " + strategy))
}

func TestAStatefulSetsMaxUnavailableCountsOnlyWhereKubernetesReadsIt(t *testing.T) {
	zero := both(updatedBy("StatefulSet", "{rollingUpdate: {maxUnavailable: 0}}"))
	all := both(updatedBy("StatefulSet", "{rollingUpdate: {maxUnavailable: 100%}}"))
	for kubernetes, want := range map[string]results.Severity{
		"1.30": "", "v1.34.3": "", "v1.35.0": fails, "v1.35.3": fails, "v1.35.4": "", "1.36": "", "1.37": fails,
		"1.35": warns, "": warns,
	} {
		if got := severityOf(t, zero.given(kubernetesAt(kubernetes)), invalidObject); got != want {
			t.Errorf("on Kubernetes %q, 0 gives %q, want %q", kubernetes, got, want)
		}
		if got := severityOf(t, all.given(kubernetesAt(kubernetes)), outageStrategy); (got == "") != (want == "") {
			t.Errorf("on Kubernetes %q, 100%% gives %q", kubernetes, got)
		}
	}
}

func TestLintRefusesWhatTheAPIServerDoes(t *testing.T) {
	longJob := func(spec string) side {
		return manifest("batch/v1", "Job", strings.Repeat("a", 64), "spec: {"+spec+"}")
	}
	installOnly := edit("Deployment\nmetadata: {", "Deployment\nmetadata: {annotations: {helm.sh/hook: pre-install}, ")
	suspended := func(zone string) side {
		return manifest("batch/v1", "Job", "j",
			"spec: {suspend: true, template: {spec: {nodeSelector: {zone: "+zone+"}}}}")
	}
	limits := func(kind, limits string) upgrade { return both(updatedBy(kind, "{rollingUpdate: {"+limits+"}}")) }
	onDelete := func(kind string) upgrade { return both(updatedBy(kind, "{type: OnDelete, rollingUpdate: {}}")) }
	for name, c := range map[string]struct {
		upgrade upgrade
		check   check
		want    results.Severity
	}{
		"a StatefulSet has no maxSurge": {limits("StatefulSet", "maxSurge: 1, maxUnavailable: 0"), invalidObject, fails},
		"a DaemonSet with neither":      {limits("DaemonSet", "maxUnavailable: 0"), invalidObject, fails},
		"a DaemonSet with both":         {limits("DaemonSet", "maxSurge: 1"), invalidObject, fails},
		"a DaemonSet that surges":       {limits("DaemonSet", "maxSurge: 1, maxUnavailable: 0"), invalidObject, ""},
		"a StatefulSet on delete":       {onDelete("StatefulSet"), invalidObject, fails},
		"a DaemonSet on delete":         {onDelete("DaemonSet"), invalidObject, ""},
		"a Job's long name":             {to(longJob("")), invalidObject, fails},
		"a long name that is no label":  {to(longJob("manualSelector: true")), invalidObject, ""},
		"an unsent strategy":            {to(installOnly.and(rollsBy("0", "0"))), invalidObject, ""},
		"an unsent deadline":            {to(installOnly.and(inSpec("progressDeadlineSeconds: 5"))), invalidObject, ""},
		"an unsent sleep":               {to(installOnly.and(grace("4"))), graceTooShort, warns},
		"a suspended Job's template":    {pair(suspended("a"), suspended("b")), immutableField, warns},
	} {
		if got := severityOf(t, c.upgrade.given(kubernetesAt("1.37")), c.check); got != c.want {
			t.Errorf("%s: %s is %q, want %q", name, c.check, got, c.want)
		}
	}
}

func TestOnlyAlwaysMakesAnInitContainerASidecar(t *testing.T) {
	const serves = "readinessProbe: {tcpSocket: {port: 80}}, lifecycle: {preStop: {sleep: {seconds: 5}}}"
	for _, policy := range []string{"null", "Never", "OnFailure", "Always"} {
		with := func(fields string) side {
			return inPod("initContainers: [{name: first, image: 'a:1', restartPolicy: " + policy + ", " + fields + "}]")
		}
		alone := to(noProbe.and(noPreStop).and(with(serves)))
		for _, of := range []check{noReadinessProbe, noDrainDelay, invalidObject} {
			if got := severityOf(t, alone, of); (got == "") != (policy == "Always") {
				t.Errorf("with restartPolicy %s, %s is %q", policy, of, got)
			}
		}
		got := severityOf(t, to(with("ports: [{containerPort: 80, hostPort: 80}]")), surgeConflict)
		if (got == warns) != (policy == "Always") {
			t.Errorf("with restartPolicy %s, a port of the node gives %q", policy, got)
		}
	}
}

func TestBecomingASidecarChangesTheTemplate(t *testing.T) {
	first := func(fields string) side {
		return manifest("batch/v1", "Job", "j", "spec: {template: {spec: {initContainers: [{name: first"+fields+"}]}}}")
	}
	if got := severityOf(t, pair(first(""), first(", restartPolicy: Always")), immutableField); got != fails {
		t.Errorf("the change to a Job's template is %q", got)
	}
}
