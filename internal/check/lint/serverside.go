package lint

import (
	"cmp"
	"fmt"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
)

// checkServerSide finds what Helm 3's patches let through and Helm 4's server-side apply does not.
func (c *comparison) checkServerSide() {
	for _, w := range c.next.workloads {
		if !w.sentOnUpgrade() {
			continue
		}
		for _, container := range w.containers() {
			c.checkListKeys(w, container)
		}
		old := c.old.workload(w.id)
		if old != nil && w.is("Deployment") && w.Strategy.Type == appsv1.RecreateDeploymentStrategyType &&
			old.Strategy.Type != w.Strategy.Type && old.Strategy.RollingUpdate == nil {
			c.find(helmsDiffer, failsIf(c.OnServer), w.at("spec.strategy"),
				"Spell out strategy.rollingUpdate in one release, and change to Recreate in the next.",
				"Helm 3 takes this change to Recreate. Helm 4's server-side apply leaves the default rollingUpdate "+
					"in place, and the API server then refuses it.")
		}
	}
}

func (c *comparison) checkListKeys(w *workload, container corev1.Container) {
	seen := map[[2]string]bool{}
	see := func(list, key string) {
		if seen[[2]string{list, key}] {
			c.find(helmsDiffer, failsIf(c.OnServer), w.inContainer(container.Name, list+"["+key+"]"), "Remove one of them.",
				"It is listed twice. Helm 3 lets that through, and Helm 4's server-side apply refuses it.")
		}
		seen[[2]string{list, key}] = true
	}
	for _, variable := range container.Env {
		see("env", variable.Name)
	}
	for _, port := range container.Ports {
		see("ports", fmt.Sprint(port.ContainerPort, "/", cmp.Or(port.Protocol, corev1.ProtocolTCP)))
	}
}
