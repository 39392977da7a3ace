package clusters

import (
	"context"
	"errors"
	"fmt"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

// kubeadm gives kube-proxy no CPU request, so on a busy machine it waits behind everything else. Routes then
// trail endpoints by seconds, and a sound chart loses requests. This is the request that hosted clusters give it.
const proxyRequest = `{"spec":{"template":{"spec":{"containers":[
{"name":"kube-proxy","resources":{"requests":{"cpu":"100m"}}}]}}}}`

// routeLagPatch sets the least time between syncs, in each of kube-proxy's modes. The period of its full syncs, 30 s
// by default, may not be shorter than that.
func routeLagPatch(lag time.Duration) string {
	periods := fmt.Sprintf("{minSyncPeriod: %s, syncPeriod: %s}", lag, max(lag, 30*time.Second))
	return fmt.Sprintf("kind: KubeProxyConfiguration\niptables: %[1]s\nnftables: %[1]s\nipvs: %[1]s\n", periods)
}

// RouteLag is the Config's. It is 0 for a cluster that was not given one, or is attached.
func (c *Cluster) RouteLag() time.Duration { return c.routeLag }

func (c *Cluster) weighProxy(ctx context.Context) error {
	_, err := c.client.AppsV1().DaemonSets(metav1.NamespaceSystem).
		Patch(ctx, "kube-proxy", types.StrategicMergePatchType, []byte(proxyRequest), metav1.PatchOptions{})
	if err != nil {
		return fmt.Errorf("giving kube-proxy a share of the CPU: %w", err)
	}
	return nil
}

func (c *Cluster) proxyRolledOut(ctx context.Context) error {
	proxy, err := c.client.AppsV1().DaemonSets(metav1.NamespaceSystem).Get(ctx, "kube-proxy", metav1.GetOptions{})
	if err != nil {
		return err
	}
	status, nodes := proxy.Status, int32(c.info.Nodes)
	if status.ObservedGeneration < proxy.Generation ||
		status.UpdatedNumberScheduled < nodes || status.NumberReady < nodes {
		return errors.New("it is not on every node yet")
	}
	return nil
}
