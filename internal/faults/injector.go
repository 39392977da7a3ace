package faults

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net/netip"
	"regexp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/midflight-dev/midflight/clusters"
	"github.com/midflight-dev/midflight/internal/faults/catalogue"
)

// injector performs one kind of fault. Each injector's file registers it under its name in the catalogue.
type injector struct {
	catalogue.Kind
	// inject fills in the Active as it goes, so that a failure half-way can be undone.
	inject func(context.Context, *clusters.Cluster, Spec, *Active) error
	// needs are functions of checkScript that must succeed on every node. A kind with none needs no node access.
	needs []string
	// byAddress is true if the fault needs the victim's IP.
	byAddress bool
}

var injectors = map[string]injector{}

func register(name string, i injector) {
	i.Kind = catalogue.Of(name)
	injectors[name] = i
}

// facts are what is known of a cluster without asking it.
type facts struct {
	name      string
	attached  bool
	size      int
	reachable []string
}

func factsOf(c *clusters.Cluster) facts {
	info := c.Info()
	return facts{info.Name, info.Attached, info.Nodes, c.Nodes()}
}

// workers goes by the names that kind gives. Only a cluster that we made is asked.
func (f facts) workers() []string {
	return slices.DeleteFunc(slices.Clone(f.reachable), func(node string) bool { return !strings.HasPrefix(node, f.name+"-worker") })
}

func allowed(f facts, name string) (injector, error) {
	k, known := injectors[name]
	switch {
	case !known:
		return k, fmt.Errorf("%q is not a fault of the cluster; those are %s", name, strings.Join(slices.Sorted(maps.Keys(injectors)), ", "))
	case f.attached && k.Scope == catalogue.Node:
		return k, fmt.Errorf("%s is refused on a cluster that midflight did not make: it hits a node's pods in every namespace", name)
	case f.attached && k.Scope == catalogue.Cluster:
		return k, fmt.Errorf("%s is refused on a cluster that midflight did not make: it breaks a service that every namespace shares", name)
	case len(k.needs) > 0 && len(f.reachable) == 0:
		return k, fmt.Errorf("%s runs on a node, and %w", name, clusters.ErrNoNodeAccess)
	case k.Scope == catalogue.Node && f.size < k.MinNodes():
		return k, fmt.Errorf("%s needs %d nodes, so that a worker is left to serve, and the cluster has %d", name, k.MinNodes(), f.size)
	}
	return k, nil
}

var uidPattern = regexp.MustCompile(`^[0-9a-f][0-9a-f-]*$`)

// validate also keeps names free of anything that containerd's filters or nft would read as syntax.
func (k injector) validate(f facts, spec Spec) error {
	v := spec.Victim
	switch {
	case spec.Loss < 0 || spec.Loss > 100:
		return fmt.Errorf("a loss of %d%% is not between 1 and 100", spec.Loss)
	case k.Scope == catalogue.Cluster:
		return nil
	case k.Scope == catalogue.Node && !slices.Contains(f.workers(), v.Node):
		return fmt.Errorf("%q is not a worker; the workers are %s", v.Node, strings.Join(f.workers(), ", "))
	case k.Scope == catalogue.Node:
		return nil
	case len(validation.IsDNS1123Label(v.Namespace)) > 0 || len(validation.IsDNS1123Subdomain(v.Pod)) > 0:
		return fmt.Errorf("%q is not the namespace and name of a pod", v.name())
	case f.attached && !slices.Contains(spec.Namespaces, v.Namespace):
		return fmt.Errorf("pod %s is outside the scenario's namespaces %q, on a cluster that midflight did not make", v.name(), spec.Namespaces)
	case !uidPattern.MatchString(v.UID):
		return fmt.Errorf("%q is not the UID of a pod", v.UID)
	case len(k.needs) > 0 && !slices.Contains(f.reachable, v.Node):
		return fmt.Errorf("pod %s is on %q, which is not a node of the cluster", v.name(), v.Node)
	}
	if address, err := netip.ParseAddr(v.IP); k.byAddress && (err != nil || address.Zone() != "") {
		return fmt.Errorf("%q is not the address of a pod", v.IP)
	}
	return nil
}

func (v Victim) name() string { return v.Namespace + "/" + v.Pod }

// checkScript changes nothing: nft --check has the kernel vet the rules, and then drops the transaction.
const checkScript = shellPrelude + routeFunctions + `
tools() { for tool; do type -P "$tool" >/dev/null || fail "the node has no $tool"; done; }
rule() { nft --check "table inet midflight { chain probe { type filter hook prerouting priority raw; $1; }; }"; }
containerd() { tools ctr; ctr version >/dev/null || fail "containerd does not answer"; }
freezer() { [[ -e /sys/fs/cgroup/freezer || -e /sys/fs/cgroup/cgroup.controllers ]] || fail "the kernel has no cgroup freezer"; }
firewall() { tools nft ip; rule drop || fail "the kernel has no nftables"; }
dice() { rule 'numgen random mod 100 < 1 drop' || fail "the kernel's nftables cannot draw random numbers"; }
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
	k, err := allowed(factsOf(c), kind)
	if err != nil || len(k.needs) == 0 {
		return err
	}
	return errors.Join(each(c.Nodes(), func(_ int, node string) error {
		if _, err := runScript(ctx, c, node, checkScript, k.needs...); err != nil {
			return fmt.Errorf("%s cannot run on %s: %w", kind, node, err)
		}
		return nil
	})...)
}
