package lint

import (
	"cmp"
	"fmt"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/utils/ptr"
)

// strategy is a workload's, with Kubernetes' defaults filled in.
type strategy struct {
	path, kind         string
	surge, unavailable intstr.IntOrString
}

const rolling = string(appsv1.RollingUpdateDeploymentStrategyType)

func (c *comparison) strategyOf(w *workload) strategy {
	s, written := strategy{"spec.updateStrategy", "", intstr.FromInt32(0), intstr.FromInt32(1)}, w.UpdateStrategy
	if w.is("Deployment") {
		s, written = strategy{"spec.strategy", "", intstr.FromString("25%"), intstr.FromString("25%")}, w.Strategy
	}
	s.kind = cmp.Or(string(written.Type), rolling)
	if limits := written.RollingUpdate; limits != nil {
		s.surge, s.unavailable = ptr.Deref(limits.MaxSurge, s.surge), ptr.Deref(limits.MaxUnavailable, s.unavailable)
	}
	// The API server drops the fields that it does not read, before it validates the rest.
	if w.is("StatefulSet") {
		s.surge = intstr.FromInt32(0)
		if reads, certain := readsStatefulSetMaxUnavailable(c.Kubernetes); certain && !reads {
			s.unavailable = intstr.FromInt32(1)
		}
	}
	return s
}

func (s strategy) String() string {
	if s.kind != rolling {
		return s.kind
	}
	return fmt.Sprintf("maxSurge %s, maxUnavailable %s", s.surge.String(), s.unavailable.String())
}

func scaled(share intstr.IntOrString, total int, roundUp bool) int {
	count, _ := intstr.GetScaledValueFromIntOrPercent(&share, total, roundUp) // 0 for text that is no percentage
	return count
}

// pods gives how many a rollout may add and take away, rounded as the Deployment controller does.
func (s strategy) pods(replicas int) (surge, unavailable int) {
	if s.kind == string(appsv1.RecreateDeploymentStrategyType) {
		return 0, replicas
	}
	surge, unavailable = scaled(s.surge, replicas, true), scaled(s.unavailable, replicas, false)
	if surge == 0 && unavailable == 0 {
		unavailable = 1
	}
	return surge, unavailable
}

func (c *comparison) checkStrategies() {
	for _, w := range c.next.longRunning() {
		s, replicas, old := c.strategyOf(w), c.next.replicas(w), c.old.workload(w.id)
		surge, unavailable := s.pods(replicas)
		if old != nil && c.strategyOf(old).String() != s.String() {
			c.find(strategyChanged, notes, w.at(s.path), "",
				"It changes from %s to %s, and this upgrade already rolls by the new one.", c.strategyOf(old), s)
		}
		refused := w.sentOnUpgrade() && c.reportRefusedStrategy(w, s)
		switch {
		case refused || s.kind == "OnDelete" || replicas == 0:
			continue
		case !w.is("DaemonSet") && unavailable >= replicas && c.next.served(w):
			c.find(outageStrategy, warns, w.at(s.path), outageAdvice(w, replicas),
				"With %s and replicas: %d, every pod may stop before a new one is Ready, "+
					"which leaves its Service with no endpoints.", s, replicas)
		}
		rolls := old != nil && c.rolls(old)
		if surge > 0 {
			c.checkSurge(w, unavailable == 0, rolls)
		}
		// Only the leader is Ready, so the controller lets it go only if it may do without every pod.
		if slices.Contains(c.Settings.LeaderElected, w.label) && unavailable < replicas {
			c.find(leaderDeadlock, failsIf(rolls), w.at(s.path),
				"Let maxUnavailable cover every replica, or make readiness independent of leading.",
				"With %s, the old leader stays until a new pod is Ready, and none is Ready until it leads, "+
					"so a rollout never ends.", s)
		}
	}
	for _, name := range c.Settings.LeaderElected {
		if !slices.ContainsFunc(c.next.workloads, func(w *workload) bool { return w.label == name }) {
			c.find(notChecked, warns, place{name, "lint.leaderElected"}, "Correct the name in the scenario.",
				"The scenario says that it elects a leader, but the candidate does not render it.")
		}
	}
}

// outageAdvice never puts a second pod beside one that may be the only writer of its data.
func outageAdvice(w *workload, replicas int) string {
	stores := slices.ContainsFunc(w.pod().Volumes, func(volume corev1.Volume) bool {
		return volume.PersistentVolumeClaim != nil || volume.HostPath != nil
	})
	if stores || replicas < 2 || !w.is("Deployment") {
		return "Waive this if the gap is accepted. A second pod beside a volume or a single writer can lose data."
	}
	return "Roll with maxUnavailable below the number of replicas, or waive this if the gap is accepted."
}

// checkSurge looks for what an old pod and its replacement cannot both have.
func (c *comparison) checkSurge(w *workload, keepsOld, rolls bool) {
	const fix = "Use maxSurge: 0 with maxUnavailable: 1, or Recreate."
	for _, container := range w.lastingContainers() {
		holdsPort := slices.ContainsFunc(container.Ports, func(port corev1.ContainerPort) bool {
			return port.HostPort != 0 || w.pod().HostNetwork
		})
		if holdsPort && (keepsOld || w.is("DaemonSet")) {
			c.find(surgeConflict, warns, w.inContainer(container.Name, "ports"), fix,
				"A new pod starts before an old one stops, and needs the same port of the node. With no node to spare, "+
					"the rollout stands still.")
		}
	}
	for _, ref := range referencesOf(w) {
		claim := c.next.byID[ref.to]
		if claim == nil || !claim.is("PersistentVolumeClaim") {
			continue
		}
		switch modes := list(claim.Object, "spec", "accessModes"); {
		case slices.Contains(modes, any(string(corev1.ReadWriteOncePod))) && keepsOld:
			old := c.old.workload(w.id)
			held := rolls && slices.ContainsFunc(referencesOf(old), func(was reference) bool { return was.to == ref.to })
			c.find(surgeConflict, failsIf(held), ref.at, fix,
				"Only one pod can use %s, and the old one keeps it until the new one is Ready, so a rollout never ends.",
				claim.label)
		case len(modes) == 1 && modes[0] == string(corev1.ReadWriteOnce):
			c.find(surgeConflict, warns, ref.at, fix,
				"Only one node can mount %s. A new pod on another node waits for it, "+
					"and one on the same node writes beside the old pod.", claim.label)
		}
	}
}

func (c *comparison) checkReplicas() {
	for _, w := range c.next.longRunning() {
		old, at := c.old.workload(w.id), w.at("spec.replicas")
		if old == nil || w.is("DaemonSet") {
			continue
		}
		scaler, _ := c.next.autoscaler(w)
		switch was, is := c.old.replicas(old), c.next.replicas(w); {
		case w.Replicas == nil && old.Replicas != nil && (*old.Replicas > 1 || (scaler != nil && was > 1)):
			c.find(replicasReset, warns, at, "Keep the running number for this one upgrade, with lookup.",
				"The candidate drops the field, so Helm removes it and the workload falls from %d pods to 1, "+
					"until something scales it up.", max(was, int(*old.Replicas)))
		case w.Replicas != nil && scaler != nil:
			c.find(replicasReset, warns, at, "Leave replicas out when the autoscaler is on.",
				"Each upgrade sets it back to %d, whatever %s had chosen.", *w.Replicas, scaler.label)
		case is < was:
			c.find(replicasCut, warnsIf(2*is <= was), at, "Keep the old number, unless the rest can carry the load.",
				"It falls from %d to %d, at once and whatever the strategy.", was, is)
		}
	}
	for _, o := range c.next.ofKind("PodDisruptionBudget") {
		c.checkBudget(o)
	}
}

func (c *comparison) checkBudget(o *object) {
	budget, err := decode[policyv1.PodDisruptionBudget](o.Object)
	if err != nil {
		return
	}
	selector, err := metav1.LabelSelectorAsSelector(budget.Spec.Selector)
	if err != nil {
		return
	}
	pods := 0
	for _, w := range c.next.longRunning() {
		if w.id.namespace == o.id.namespace && selector.Matches(labels.Set(w.Template.Labels)) && !w.is("DaemonSet") {
			pods += c.next.replicas(w)
		}
	}
	least, most := budget.Spec.MinAvailable, budget.Spec.MaxUnavailable
	keepsAll := (least != nil && scaled(*least, pods, true) >= pods) || (most != nil && scaled(*most, pods, true) == 0)
	if pods > 0 && keepsAll {
		c.find(evictionBlocked, warns, o.at("spec"), "Use maxUnavailable: 1.",
			"At replicas: %d it allows no eviction, so draining a node never ends.", pods)
	}
}
