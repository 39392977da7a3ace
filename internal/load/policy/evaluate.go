// Package policy works out which NetworkPolicy blocks the load. It reads the objects, since a dropped packet does not
// say who dropped it.
package policy

import (
	"cmp"
	"net/netip"
	"slices"

	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/utils/ptr"
)

// Block is a policy that keeps the load's pod from a Service.
type Block struct {
	Target
	PolicyNamespace, Policy string
	// AdmitsOthers is true if another client could get through, so that the block may be the load's alone.
	AdmitsOthers bool
	// Advice says how to let the load through.
	Advice string
}

// end is one end of a connection. Only a server has a port.
type end struct {
	namespace               string
	labels, namespaceLabels labels.Set
	// address is invalid if it is not known.
	address netip.Addr
	port    corev1.ContainerPort
}

// rule is what an ingress rule and an egress rule have in common.
type rule struct {
	ports []networkingv1.NetworkPolicyPort
	peers []networkingv1.NetworkPolicyPeer
}

// evaluate returns the block on one connection, if there is one.
func evaluate(policies []*networkingv1.NetworkPolicy, client, server end) (block Block, blocked bool) {
	leaving := selecting(policies, client, networkingv1.PolicyTypeEgress)
	if len(leaving) > 0 && !admits(leaving, networkingv1.PolicyTypeEgress, server, server.port) {
		return Block{
			PolicyNamespace: leaving[0].Namespace, Policy: leaving[0].Name, AdmitsOthers: true,
			Advice: egressAdvice(policies, client, server),
		}, true
	}
	arriving := selecting(policies, server, networkingv1.PolicyTypeIngress)
	if len(arriving) == 0 || admits(arriving, networkingv1.PolicyTypeIngress, client, server.port) {
		return Block{}, false
	}
	return ingressBlock(arriving, client, server.port), true
}

// selecting returns the policies that isolate a pod in one direction.
func selecting(
	policies []*networkingv1.NetworkPolicy, pod end, direction networkingv1.PolicyType,
) []*networkingv1.NetworkPolicy {
	return slices.DeleteFunc(slices.Clone(policies), func(policy *networkingv1.NetworkPolicy) bool {
		return policy.Namespace != pod.namespace || !slices.Contains(policy.Spec.PolicyTypes, direction) ||
			!matches(&policy.Spec.PodSelector, pod.labels)
	})
}

// admits reports whether any of the policies allows the other end, since policies only add up.
func admits(
	policies []*networkingv1.NetworkPolicy, direction networkingv1.PolicyType, other end, port corev1.ContainerPort,
) bool {
	for _, policy := range policies {
		isOther := func(peer networkingv1.NetworkPolicyPeer) bool { return other.is(peer, policy.Namespace) }
		for _, rule := range rulesFor(policy, direction, port) {
			if len(rule.peers) == 0 || slices.ContainsFunc(rule.peers, isOther) {
				return true
			}
		}
	}
	return false
}

// rulesFor returns a policy's rules that cover a port.
func rulesFor(policy *networkingv1.NetworkPolicy, direction networkingv1.PolicyType, port corev1.ContainerPort) []rule {
	var rules []rule
	if direction == networkingv1.PolicyTypeIngress {
		for _, each := range policy.Spec.Ingress {
			rules = append(rules, rule{each.Ports, each.From})
		}
	} else {
		for _, each := range policy.Spec.Egress {
			rules = append(rules, rule{each.Ports, each.To})
		}
	}
	isPort := func(allowed networkingv1.NetworkPolicyPort) bool { return covers(allowed, port) }
	return slices.DeleteFunc(rules, func(r rule) bool { return len(r.ports) > 0 && !slices.ContainsFunc(r.ports, isPort) })
}

func covers(allowed networkingv1.NetworkPolicyPort, port corev1.ContainerPort) bool {
	switch {
	case ptr.Deref(allowed.Protocol, corev1.ProtocolTCP) != cmp.Or(port.Protocol, corev1.ProtocolTCP):
		return false
	case allowed.Port == nil:
		return true
	case allowed.Port.StrVal != "":
		return allowed.Port.StrVal == port.Name
	}
	first := allowed.Port.IntVal
	return first <= port.ContainerPort && port.ContainerPort <= ptr.Deref(allowed.EndPort, first)
}

func (e end) is(peer networkingv1.NetworkPolicyPeer, policyNamespace string) bool {
	if peer.IPBlock != nil {
		return !e.address.IsValid() || (e.isIn(peer.IPBlock.CIDR) && !slices.ContainsFunc(peer.IPBlock.Except, e.isIn))
	}
	return e.isInNamespaceOf(peer, policyNamespace) && (peer.PodSelector == nil || matches(peer.PodSelector, e.labels))
}

func (e end) isInNamespaceOf(peer networkingv1.NetworkPolicyPeer, policyNamespace string) bool {
	if peer.NamespaceSelector == nil {
		return e.namespace == policyNamespace
	}
	return matches(peer.NamespaceSelector, e.namespaceLabels)
}

func (e end) isIn(cidr string) bool {
	prefix, err := netip.ParsePrefix(cidr)
	return err == nil && prefix.Contains(e.address)
}

func matches(selector *metav1.LabelSelector, set labels.Set) bool {
	parsed, err := metav1.LabelSelectorAsSelector(selector)
	return err == nil && parsed.Matches(set)
}
