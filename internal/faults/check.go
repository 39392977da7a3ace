package faults

import (
	"context"
	"errors"
	"fmt"

	"github.com/midflight-dev/midflight/clusters"
)

// checkScript has a function for each thing that an injector can need of a node, and runs those that it is given.
// It changes nothing: nft --check has the kernel vet the rules, and then drops the transaction.
const checkScript = shellPrelude + routeFunctions + `
tools() { for tool; do type -P "$tool" >/dev/null || fail "the node has no $tool"; done; }
rule() { nft --check "table inet midflight { chain probe { type filter hook prerouting priority raw; $1; }; }"; }
containerd() { tools ctr; ctr version >/dev/null || fail "containerd does not answer"; }
freezer() {
  [[ -e /sys/fs/cgroup/freezer || -e /sys/fs/cgroup/cgroup.controllers ]] || fail "the kernel has no cgroup freezer"
}
firewall() { tools nft ip; rule drop || fail "the kernel has no nftables"; }
random() { rule 'numgen random mod 100 < 1 drop' || fail "the kernel's nftables cannot draw random numbers"; }
client() { tools kubectl pgrep; }
dns() { cluster_dns >/dev/null; }
proxy() {
  pgrep -x kube-proxy >/dev/null || fail "the node runs no kube-proxy"
  routed "$(cluster_dns)" || fail "kube-proxy's routes are not in iptables, nftables or IPVS"
}
for need; do "$need"; done
`

// Check reports why the cluster cannot support a kind of fault. It changes nothing.
func Check(ctx context.Context, c *clusters.Cluster, kind string) error {
	injector, err := injectorFor(layoutOf(c), kind)
	if err != nil || len(injector.needs) == 0 {
		return err
	}
	return errors.Join(inParallel(c.Nodes(), func(_ int, node string) error {
		if _, err := runScript(ctx, c, node, checkScript, injector.needs...); err != nil {
			return fmt.Errorf("%s cannot run on node %s: %w", kind, node, err)
		}
		return nil
	})...)
}
