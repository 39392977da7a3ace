package faults

import (
	"context"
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
	// needsIP is true if the fault needs the victim's IP.
	needsIP bool
}

var injectors = map[string]injector{}

func register(name string, i injector) {
	i.Kind = catalogue.Of(name)
	injectors[name] = i
}

// layout is what is known of a cluster without a call to it.
type layout struct {
	name     string
	attached bool
	size     int
	// reachable are the nodes on which a shell can be started, with the control plane first.
	reachable []string
}

func layoutOf(c *clusters.Cluster) layout {
	info := c.Info()
	return layout{name: info.Name, attached: info.Attached, size: info.Nodes, reachable: c.Nodes()}
}

// workers relies on the names that kind gives to nodes, so it suits only a cluster that midflight made.
func (l layout) workers() []string {
	isOther := func(node string) bool { return !strings.HasPrefix(node, l.name+"-worker") }
	return slices.DeleteFunc(slices.Clone(l.reachable), isOther)
}

// injectorFor returns the injector of a kind, or the reason why the cluster cannot take that kind.
func injectorFor(cluster layout, kind string) (injector, error) {
	const refused = "%s is refused on a cluster that midflight did not make: it %s; run without --kubeconfig"
	i, known := injectors[kind]
	switch {
	case !known:
		names := slices.Sorted(maps.Keys(injectors))
		return i, fmt.Errorf("%q is not a fault of the cluster; those are %s", kind, strings.Join(names, ", "))
	case cluster.attached && i.Scope == catalogue.Node:
		return i, fmt.Errorf(refused, kind, "hits a node's pods in every namespace")
	case cluster.attached && i.Scope == catalogue.Cluster:
		return i, fmt.Errorf(refused, kind, "breaks a service that every namespace shares")
	case len(i.needs) > 0 && len(cluster.reachable) == 0:
		return i, fmt.Errorf("%s runs on a node, and %w; run without --kubeconfig", kind, clusters.ErrNoNodeAccess)
	case i.Scope == catalogue.Node && cluster.size < i.MinNodes():
		return i, fmt.Errorf("%s needs %d nodes, so that a worker is left to serve, and cluster %s has %d; use a larger one",
			kind, i.MinNodes(), cluster.name, cluster.size)
	}
	return i, nil
}

// validate refuses a spec that is out of range, or that aims at something which the fault may not hit.
func (i injector) validate(cluster layout, spec Spec) error {
	switch {
	case spec.Loss < 0 || spec.Loss > 100:
		return fmt.Errorf("a loss of %d%% is not between 1 and 100", spec.Loss)
	case i.Scope == catalogue.Pod:
		return i.validatePod(cluster, spec)
	case i.Scope == catalogue.Node && !slices.Contains(cluster.workers(), spec.Victim.Node):
		return fmt.Errorf("node %q is not a worker; the workers are %s, so choose a pod on one with victim.labels",
			spec.Victim.Node, strings.Join(cluster.workers(), ", "))
	}
	return nil
}

var uidPattern = regexp.MustCompile(`^[0-9a-f][0-9a-f-]*$`)

// validatePod also keeps the victim free of anything that containerd's filters or nft would read as syntax.
func (i injector) validatePod(cluster layout, spec Spec) error {
	v := spec.Victim
	address, addressErr := netip.ParseAddr(v.IP)
	switch {
	case len(validation.IsDNS1123Label(v.Namespace)) > 0 || len(validation.IsDNS1123Subdomain(v.Pod)) > 0:
		return fmt.Errorf("%q is not the namespace and name of a pod", v.name())
	case cluster.attached && !slices.Contains(spec.Namespaces, v.Namespace):
		return fmt.Errorf("pod %s is outside the scenario's namespaces %q, on a cluster that midflight did not make; "+
			"set victim.namespace to one of them", v.name(), spec.Namespaces)
	case !uidPattern.MatchString(v.UID):
		return fmt.Errorf("pod %s: %q is not the UID of a pod", v.name(), v.UID)
	case len(i.needs) > 0 && !slices.Contains(cluster.reachable, v.Node):
		return fmt.Errorf("pod %s is on %q, which is not a node of the cluster", v.name(), v.Node)
	case i.needsIP && (addressErr != nil || address.Zone() != ""):
		return fmt.Errorf("pod %s: %q is not the address of a pod", v.name(), v.IP)
	}
	return nil
}
