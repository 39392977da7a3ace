package clusters

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"sigs.k8s.io/kind/pkg/apis/config/v1alpha4"
	"sigs.k8s.io/kind/pkg/cluster/nodes"

	"github.com/midflight-dev/midflight/internal/interrupt"
)

// sinkScript routes subnets into a link whose other end discards every frame. Its arguments are pairs of a subnet
// and the node's address in that family. The routes to live pods and to other nodes are narrower, so they win.
//
// A blackhole route or a firewall rule would drop a packet before conntrack has confirmed it. The connection could
// then not be traced, and each retransmission would pick a pod anew. Both also give local senders an error.
const sinkScript = `set -e
[[ -e /sys/class/net/midflight-sink ]] || ip link add midflight-sink type veth peer name midflight-end
for link in midflight-sink midflight-end; do
  ip link set "$link" mtu "$(</sys/class/net/eth0/mtu)" arp off up
done
while (($#)); do
  ip route replace "$1" dev midflight-sink src "$2" metric 10000
  shift 2
done`

// sinkPatience is how long a node may go on refusing the script once kind has finished.
const sinkPatience = 30 * time.Second

// clusterSubnets lists the ranges of pods' and Services' addresses.
func clusterSubnets(kind *v1alpha4.Cluster) []string {
	kind = kind.DeepCopy()
	v1alpha4.SetDefaultsCluster(kind)
	return strings.Split(kind.Networking.PodSubnet+","+kind.Networking.ServiceSubnet, ",")
}

// runKindWithSinks makes the cluster, and has every node drop packets for a deleted pod or an unprogrammed Service,
// which would otherwise follow the default route off the machine. It does so while kind is still at work, because
// the first pods start before kind returns.
func (c *Cluster) runKindWithSinks(ctx context.Context, kind *v1alpha4.Cluster) error {
	sinking, stop := context.WithCancel(ctx)
	defer stop()
	done := make(chan error, 1)
	go func() {
		done <- interrupt.Poll(sinking, readyTimeout, func(ctx context.Context) error { return c.addSinks(ctx, kind) })
	}()
	if err := c.runKind(ctx, kind); err != nil {
		stop()
		<-done
		return err
	}
	defer time.AfterFunc(sinkPatience, stop).Stop()
	if err := <-done; err != nil {
		return fmt.Errorf("making the nodes drop packets for deleted pods: %w", err)
	}
	return nil
}

func (c *Cluster) addSinks(ctx context.Context, kind *v1alpha4.Cluster) error {
	members, err := c.engine.kindNodes(c.info.Name)
	if err != nil {
		return err
	}
	if len(members) < len(kind.Nodes) {
		return errors.New("some nodes have not started")
	}
	for _, node := range members {
		if err := c.addSink(ctx, node, clusterSubnets(kind)); err != nil {
			return fmt.Errorf("on %s: %w", node, err)
		}
	}
	return nil
}

func (c *Cluster) addSink(ctx context.Context, node nodes.Node, subnets []string) error {
	v4, v6, err := node.IP()
	if err != nil {
		return err
	}
	command := []string{"exec", "--privileged", node.String(), "bash", "-c", sinkScript, "sink"}
	for _, subnet := range subnets {
		source := v4
		if strings.Contains(subnet, ":") {
			source = v6
		}
		command = append(command, subnet, source)
	}
	_, err = c.engine.run(ctx, command...)
	return err
}
