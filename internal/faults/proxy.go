package faults

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/midflight-dev/midflight/clusters"
	"github.com/midflight-dev/midflight/internal/interrupt"
)

func init() {
	register("stall-kube-proxy", injector{
		inject: stallKubeProxy, needs: []string{"containerd", "freezer", "client", "proxy"},
	})
}

// staleAfter is longer than a running kube-proxy takes to route a new Service: it syncs at most once a second.
const staleAfter = 1500 * time.Millisecond

const routeFunctions = `
cluster_dns() {
  [[ $(</var/lib/kubelet/config.yaml) =~ clusterDNS:[[:space:]]*-\ \"?([0-9a-f.:]+) ]] ||
    fail "the kubelet names no cluster DNS server"
  echo "${BASH_REMATCH[1]}"
}
# The last command is for IPVS mode, in which the node itself has each Service's address.
routed() {
  { iptables-save; ip6tables-save; nft list table ip kube-proxy; nft list table ip6 kube-proxy
    ip address show kube-ipvs0; } 2>/dev/null | grep -qwF -- "$1"
}
`

func stallKubeProxy(ctx context.Context, c *clusters.Cluster, _ Spec, a *Active) error {
	a.awaitRecovery = func(ctx context.Context) error { return awaitRoutes(ctx, c, c.Nodes()) }
	count, err := a.changeContainers(ctx, c, containerChange{
		nodes: c.Nodes(), script: freezeScript, filter: systemFilter("kube-proxy"), owner: "kube-proxy", want: "frozen",
	})
	if err != nil {
		return err
	}
	err = withCanary(ctx, c, func(address string) error {
		select {
		case <-time.After(staleAfter):
		case <-ctx.Done():
		}
		return expectRoute(ctx, c, c.Nodes(), address, false)
	})
	a.Evidence = fmt.Sprintf(
		"The kernel reported kube-proxy as frozen on %s, and none had a route for a new Service after %s.",
		plural(count, "node"), staleAfter)
	return err
}

// awaitRoutes waits until kube-proxy on the nodes has heard of every change to Services so far.
func awaitRoutes(ctx context.Context, c *clusters.Cluster, nodes []string) error {
	ctx, cancel := context.WithTimeout(ctx, recoveryTimeout)
	defer cancel()
	return withCanary(ctx, c, func(address string) error {
		return interrupt.Poll(ctx, recoveryTimeout, func(ctx context.Context) error {
			return expectRoute(ctx, c, nodes, address, true)
		})
	})
}

// withCanary makes a Service with no pods for as long as use runs. kube-proxy writes a rule that refuses its address.
func withCanary(ctx context.Context, c *clusters.Cluster, use func(address string) error) (err error) {
	name := "midflight-canary-" + strings.ToLower(rand.Text()[:8])
	var canary Active
	defer func() { err = errors.Join(err, canary.Undo(ctx)) }()
	err = canary.kubectlOnUndo(ctx, c,
		"delete", "--ignore-not-found", "--wait=false", "--namespace", metav1.NamespaceSystem, "service", name)
	if err != nil {
		return err
	}
	service, err := c.Client().CoreV1().Services(metav1.NamespaceSystem).Create(ctx, &corev1.Service{
		ObjectMeta: metav1.ObjectMeta{Name: name},
		Spec:       corev1.ServiceSpec{Ports: []corev1.ServicePort{{Port: 9}}},
	}, metav1.CreateOptions{})
	if err != nil {
		return fmt.Errorf("creating Service %s/%s to test kube-proxy with: %w", metav1.NamespaceSystem, name, err)
	}
	return use(service.Spec.ClusterIP)
}

func expectRoute(ctx context.Context, c *clusters.Cluster, nodes []string, address string, want bool) error {
	return errors.Join(inParallel(nodes, func(_ int, node string) error {
		answer, err := runScript(ctx, c, node, routeFunctions+`if routed "$1"; then echo routed; fi`, address)
		routed := strings.TrimSpace(answer) == "routed"
		switch {
		case err != nil:
			return err
		case want && !routed:
			return fmt.Errorf("kube-proxy on %s has not routed a new Service", node)
		case routed && !want:
			return fmt.Errorf("kube-proxy on %s routed a new Service while it should be frozen", node)
		}
		return nil
	})...)
}
