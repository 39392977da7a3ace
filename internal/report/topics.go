package report

import (
	"slices"
	"strings"
)

// topics lists the causes and checks that one defect can show as. Of one workload, they are reported together.
var topics = [][]string{
	{
		"exit-before-deregistration", "keep-alive-not-drained", "in-flight-cut", "blackholed-connection",
		"backend-disrupted", "killed-at-deadline", "prestop-failed", "no-drain-delay", "old-pods-undrained",
		"grace-too-short",
	},
	{"no-endpoints", "outage", "outage-strategy"},
	{"backend-disrupted", "outage", "outage-strategy"},
	{"service-changed", "outage", "service-selector-changed"},
	{"late-crash", "restarts", "crash-loop", "oom-killed", "memory-growing"},
	{"ready-too-early", "no-readiness-probe"},
	{"capacity-collapse", "replicas-cut", "replicas-reset"},
	{"credential-rotated", "secret-regenerated", "unstable-secret"},
	{"stale-config", "config-without-roll"},
	{"workload-recreated", "workload-is-hook"},
	{"no-op-upgrade", "nothing-rolls"},
	{"upgrade-rejected", "immutable-field", "invalid-object", "api-removed", "values-refused"},
	{"rollout-stuck", "restarts"},
	{"rollout-stuck", "missing-reference", "surge-conflict", "leader-deadlock"},
	{"default-rolls-pods", "default-appeared", "crd-default-changed"},
	{"field-pruned", "crd-field-removed"},
	{"object-deleted", "crd-removed"},
}

func shareTopic(a, b string) bool {
	hasBoth := func(topic []string) bool { return slices.Contains(topic, a) && slices.Contains(topic, b) }
	return slices.ContainsFunc(topics, hasBoth)
}

// gravest are the checks that outrank any number of failed requests: data is gone, or the upgrade did not happen.
var gravest = []string{
	"write-lost", "write-duplicated", "object-deleted", "field-pruned", "field-dropped", "upgrade-rejected",
	"rollout-stuck",
}

// causeSentences say what a cause means. PODS stands for the pods at fault, such as "the 1.4.2 pods of web".
var causeSentences = map[string]string{
	"exit-before-deregistration": "PODS stop listening before routes drop them",
	"keep-alive-not-drained":     "PODS close kept-alive connections with no warning",
	"in-flight-cut":              "PODS exit with requests unanswered",
	"blackholed-connection":      "PODS vanish and leave their connections open",
	"backend-disrupted":          "PODS leave while their callers still need them",
	"sidecar-exited-first":       "PODS lose a sidecar while they still serve",
	"selected-pod-not-serving":   "the Service routes to a pod that is not its server",
	"service-changed":            "the Service moved away from its pods or its clients",
	"migration-not-finished":     "PODS get requests before a Job has ended",
	"session-lost":               "users lose their sessions as pods are replaced",
	"no-endpoints":               "the Service had no ready pod",
	"ready-too-early":            "PODS are Ready before they can serve",
	"capacity-collapse":          "too few pods were left to carry the load",
	"version-skew":               "the two releases cannot serve side by side",
	"credential-rotated":         "a Secret changed under the pods that use it",
	"new-version-broken":         "the new release goes on failing after the roll",
	"late-crash":                 "PODS crash after they have been Ready",
	"injected-fault":             "a fault that this run injected",
	"unknown":                    "no known cause fits",
}

func causeSentence(cause, pods string) string {
	return strings.ReplaceAll(causeSentences[cause], "PODS", pods)
}
