package lint

import "k8s.io/apimachinery/pkg/util/version"

// readsStatefulSetMaxUnavailable reports whether a version of Kubernetes has the gate MaxUnavailableStatefulSet on
// by default. Its pkg/features/kube_features.go turned the gate on in 1.35.0, off in 1.35.4, and on again in 1.37.
func readsStatefulSetMaxUnavailable(kubernetes string) (reads, certain bool) {
	target, err := version.ParseGeneric(kubernetes)
	if err != nil {
		return false, false
	}
	if target.Major() == 1 && target.Minor() == 35 {
		hasPatch := len(target.Components()) > 2
		return target.Patch() < 4, hasPatch
	}
	return target.AtLeast(version.MajorMinor(1, 37)), true
}

// reportRefusedStrategy follows Kubernetes' pkg/apis/apps/validation, and returns true if it made a finding.
func (c *comparison) reportRefusedStrategy(w *workload, s strategy) bool {
	at := w.at(s.path)
	noSurge, noneUnavailable := scaled(s.surge, 100, true) == 0, scaled(s.unavailable, 100, true) == 0
	hasLimits := w.is("Deployment") && w.Strategy.RollingUpdate != nil ||
		w.is("StatefulSet") && w.UpdateStrategy.RollingUpdate != nil
	switch {
	case s.kind != rolling && hasLimits:
		c.find(invalidObject, fails, at, "Leave rollingUpdate out.",
			"The API server refuses rollingUpdate beside the type %s.", s.kind)
	case s.kind != rolling:
		return false
	case w.is("StatefulSet") && noneUnavailable:
		_, certain := readsStatefulSetMaxUnavailable(c.Kubernetes)
		c.find(invalidObject, failsIf(certain), at, "Leave it out: a StatefulSet always stops a pod to replace it.",
			"maxUnavailable is 0, which Kubernetes 1.35.0 to 1.35.3, and 1.37 and later, refuse. Others ignore it.")
	case noSurge && noneUnavailable:
		c.find(invalidObject, fails, at, "Raise one of them.",
			"maxSurge and maxUnavailable are both 0, which the API server refuses.")
	case w.is("DaemonSet") && !noSurge && !noneUnavailable:
		c.find(invalidObject, fails, at, "Set one of them to 0. maxUnavailable is 1 by default.",
			"maxSurge and maxUnavailable are both above 0, which the API server refuses of a DaemonSet.")
	default:
		return false
	}
	return true
}
