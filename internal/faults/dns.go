package faults

import (
	"context"
	"errors"
	"fmt"

	"github.com/midflight-dev/midflight/clusters"
	"github.com/midflight-dev/midflight/internal/interrupt"
)

func init() {
	register("dns-outage", injector{inject: dropDNS, needs: []string{"firewall", "dns"}})
}

// dnsScript drops queries for the cluster's DNS address before kube-proxy translates it, so it does not matter where
// CoreDNS runs. It observes with a query from the node, and another from a pod if the node has one, because their
// packets take different hooks. It sends a status query, which CoreDNS refuses at once and does not pass upstream.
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
	script, err := a.startShells(c, c.Nodes(), dnsScript)
	if err != nil {
		return err
	}
	before, err := firstDNSAnswers(ctx, script)
	if err != nil {
		return err
	}
	a.awaitRecovery = func(ctx context.Context) error {
		return interrupt.Poll(ctx, recoveryTimeout, func(ctx context.Context) error { return checkDNS(ctx, c) })
	}
	if err := a.apply(ctx, script); err != nil {
		return err
	}
	after, err := script.run(ctx, "observe")
	if err != nil {
		return err
	}
	answered := occurrences(after, "answered")
	if answered > 0 || len(after) == 0 {
		return fmt.Errorf("DNS still answered %d of %d queries", answered, len(after))
	}
	a.Evidence = fmt.Sprintf("DNS answered %d of %d queries from nodes and pods before the fault, and none of %d after.",
		occurrences(before, "answered"), len(before), len(after))
	return nil
}

// firstDNSAnswers queries until some node gets an answer, since CoreDNS may only be short of CPU.
func firstDNSAnswers(ctx context.Context, script shells) ([]string, error) {
	const tries = 5
	for range tries {
		answers, err := script.run(ctx, "observe")
		if err != nil || occurrences(answers, "answered") > 0 {
			return answers, err
		}
	}
	return nil, errors.New("DNS did not answer even before the fault; check the coredns pods in kube-system")
}

func checkDNS(ctx context.Context, c *clusters.Cluster) error {
	const script = shellPrelude + dnsScript + `[[ $(observe) == *answered* ]] || fail "DNS does not answer on $HOSTNAME"`
	return errors.Join(inParallel(c.Nodes(), func(_ int, node string) error {
		_, err := runScript(ctx, c, node, script)
		return err
	})...)
}
