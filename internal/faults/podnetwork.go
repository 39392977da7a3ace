package faults

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"strconv"

	"github.com/midflight-dev/midflight/clusters"
)

func init() {
	register("blackhole-pod", injector{inject: blackholePod, needs: []string{"containerd", "firewall"}, needsIP: true})
	register("packet-loss", injector{
		inject: losePackets, needs: []string{"containerd", "firewall", "random"}, needsIP: true,
	})
}

const defaultLoss = 30

// podNetworkScript drops each packet at the far end of the pod's link, as a network would. The sender is told
// nothing, and the node has tracked the connection, so a retry goes to the same pod. Neither rule can hit a later
// owner of the address.
//
// It observes by sending datagrams to a closed port, which the pod's kernel counts.
const podNetworkScript = containerFunctions + `
filter=$1 address=$2 loss=$3 probes=$4 table=midflight_$$
prepare() {
  choose "$filter" RUNNING
  ((${#pids[@]} == 1)) || fail "the pod has no running sandbox"
  pid=${pids[*]}
  [[ ! /proc/$pid/ns/net -ef /proc/self/ns/net ]] || fail "the pod shares the node's network"
  netns=$(ip netns identify "$pid")
  [[ $(ip -netns "$netns" -oneline address show to "$address") ]] || fail "the pod's address is not $address"
  [[ $(ip route get "$address") =~ dev\ ([^ ]+) ]] || fail "the node has no route to $address"
  link=${BASH_REMATCH[1]} family=ip chance=
  [[ $address != *:* ]] || family=ip6
  ((loss == 100)) || chance="numgen random mod 100 < $loss"
  arrivals 5
}
dropping() {
  echo "table inet $table { chain arriving { type filter hook prerouting priority raw; $1 $chance drop; }; }"
}
apply() {
  ip netns exec "$netns" nft "$(dropping 'iifname != "lo"')"
  nft "$(dropping "iifname \"$link\" $family saddr $address")"
}
remove() { "$@" "add table inet $table; delete table inet $table"; }
undo() {
  local status=0
  remove nft || status=1
  remove ip netns exec "$netns" nft || ! ip netns exec "$netns" true || status=1 # the pod may be gone
  return $status
}
refused() {
  local name first second count=
  while read -r name first second _; do
    case $family/$name in ip/Udp:) count=$second ;; ip6/Udp6NoPorts) count=$first ;; esac
  done <"/proc/$pid/net/snmp${family#ip}"
  echo "$count"
}
arrivals() {
  local before i
  before=$(refused)
  for ((i = 0; i < $1; i++)); do echo >"/dev/udp/$address/9"; done
  echo $(($(refused) - before))
}
observe() { arrivals "$probes"; }
`

func blackholePod(ctx context.Context, c *clusters.Cluster, spec Spec, a *Active) error {
	spec.Loss = 100
	return losePackets(ctx, c, spec, a)
}

func losePackets(ctx context.Context, c *clusters.Cluster, spec Spec, a *Active) error {
	v, loss := spec.Victim, cmp.Or(spec.Loss, defaultLoss)
	sent := datagramsToSend(loss)
	script, err := a.startShells(c, []string{v.Node}, podNetworkScript,
		v.filter("sandbox"), v.IP, strconv.Itoa(loss), strconv.Itoa(sent))
	if err != nil {
		return err
	}
	arrived, err := runForNumber(ctx, script, "prepare")
	if err != nil {
		return err
	}
	if arrived == 0 {
		return fmt.Errorf("no datagram reached pod %s even before the fault", v.name())
	}
	if err := a.apply(ctx, script); err != nil {
		return err
	}
	arrived, err = runForNumber(ctx, script, "observe")
	if err != nil {
		return err
	}
	if !plausibleLoss(loss, sent, sent-arrived) {
		return fmt.Errorf("%d of %d datagrams reached pod %s, which is not a loss of %d%%", arrived, sent, v.name(), loss)
	}
	a.Pods = []string{v.UID}
	a.Evidence = fmt.Sprintf("%d of %d datagrams sent to pod %s were lost on the way, by the pod's own count.",
		sent-arrived, sent, v.name())
	return nil
}

func runForNumber(ctx context.Context, script shells, step string) (int, error) {
	words, err := script.run(ctx, step)
	if err != nil {
		return 0, err
	}
	if len(words) != 1 {
		return 0, fmt.Errorf("node %s answered %q to the step %s, instead of a number", script[0].node, words, step)
	}
	return strconv.Atoi(words[0])
}

// datagramsToSend returns enough datagrams to lose 40 on average, so that a rule that drops none is noticed.
func datagramsToSend(loss int) int { return max(100, (4000+loss-1)/loss) }

// plausibleLoss reports whether a count is within six standard deviations of the expected loss. It allows five
// datagrams more, because the normal approximation is poor when very few arrive.
func plausibleLoss(loss, sent, lost int) bool {
	if loss == 100 {
		return lost == sent
	}
	p, n := float64(loss)/100, float64(sent)
	return lost > 0 && math.Abs(float64(lost)-n*p) <= 6*math.Sqrt(n*p*(1-p))+5
}
