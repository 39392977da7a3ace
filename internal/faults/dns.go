package faults

import (
	"context"
	"errors"
	"fmt"

	"github.com/midflight-dev/midflight/clusters"
)

func init() {
	register("dns-outage", injector{inject: dropDNS, needs: []string{"firewall", "dns"}})
}

// dnsScript drops queries for the cluster's DNS address before kube-proxy translates it, so the outage holds wherever
// CoreDNS runs. It observes with a query, from the node and from a pod if the node has one: their packets take
// different hooks. It is a status query, which CoreDNS turns down at once instead of passing it upstream.
const dnsScript = routeFunctions + `
server=$(cluster_dns) table=midflight_$$ family=ip
[[ $server != *:* ]] || family=ip6
apply() {
  local rule="$family daddr $server meta l4proto { tcp, udp } th dport 53 drop"
  nft "table inet $table {
    chain pods { type filter hook prerouting priority raw; $rule; }
    chain node { type filter hook output priority raw; $rule; }
  }"
}
undo() { nft "add table inet $table; delete table inet $table"; }
query='
  exec 3<>"/dev/udp/$0/53" 2>/dev/null
  if printf "mf\x10\x00\x00\x00\x00\x00\x00\x00\x00\x00" >&3 && read -r -n 1 -t 0.3 <&3
  then echo answered; else echo silent; fi'
observe() {
  local netns
  bash -c "$query" "$server" &
  read -r netns _ < <(ip netns list) || netns=
  [[ -z $netns ]] || ip netns exec "$netns" bash -c "$query" "$server" || true # the pod may be gone
  wait $!
}
`

func dropDNS(ctx context.Context, c *clusters.Cluster, _ Spec, a *Active) error {
	held, err := a.hold(c, c.Nodes(), dnsScript)
	if err != nil {
		return err
	}
	before, err := held.ask(ctx, "observe")
	for tries := 1; err == nil && occurrences(before, "answered") == 0; tries++ { // CoreDNS may only be short of CPU
		if tries == 5 {
			return errors.New("DNS did not answer even before the fault")
		}
		before, err = held.ask(ctx, "observe")
	}
	if err != nil {
		return err
	}
	a.settle = func(ctx context.Context) error {
		return await(ctx, func(ctx context.Context) error { return dnsAnswers(ctx, c) })
	}
	if err := a.apply(ctx, held); err != nil {
		return err
	}
	after, err := held.ask(ctx, "observe")
	if err != nil {
		return err
	}
	if answered := occurrences(after, "answered"); answered > 0 || len(after) == 0 {
		return fmt.Errorf("DNS still answered %d of %d queries", answered, len(after))
	}
	a.Evidence = fmt.Sprintf("DNS answered %d of %d queries from nodes and pods before the fault, and none of %d after.",
		occurrences(before, "answered"), len(before), len(after))
	return nil
}

func dnsAnswers(ctx context.Context, c *clusters.Cluster) error {
	return errors.Join(each(c.Nodes(), func(_ int, node string) error {
		_, err := runScript(ctx, c, node, shellPrelude+dnsScript+`[[ $(observe) == *answered* ]] || fail "DNS does not answer on $HOSTNAME"`)
		return err
	})...)
}
