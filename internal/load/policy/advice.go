package policy

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"

	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
)

const addPolicy = "apply a NetworkPolicy that admits the load's pod, under from.before"

// ingressBlock prefers a policy that a label would satisfy, and then one that admits anyone at all.
func ingressBlock(policies []*networkingv1.NetworkPolicy, client end, port corev1.ContainerPort) Block {
	block := Block{
		PolicyNamespace: policies[0].Namespace, Policy: policies[0].Name,
		Advice: fmt.Sprintf("no policy admits any client to port %d", port.ContainerPort),
	}
	for _, policy := range policies {
		for _, peer := range peersOf(policy, port) {
			block.Policy, block.AdmitsOthers = policy.Name, true
			if peer.PodSelector != nil && client.isInNamespaceOf(peer, policy.Namespace) {
				block.Advice = labelAdvice(peer.PodSelector)
				return block
			}
			block.Advice = fmt.Sprintf("it admits only %s; %s", describe(peer, policy.Namespace), addPolicy)
		}
	}
	return block
}

func peersOf(policy *networkingv1.NetworkPolicy, port corev1.ContainerPort) (peers []networkingv1.NetworkPolicyPeer) {
	for _, rule := range rulesFor(policy, networkingv1.PolicyTypeIngress, port) {
		peers = append(peers, rule.peers...)
	}
	return peers
}

// egressAdvice looks for a policy that lets other pods of the load's namespace out.
func egressAdvice(policies []*networkingv1.NetworkPolicy, client, server end) string {
	for i, policy := range policies {
		if policy.Namespace == client.namespace &&
			admits(policies[i:i+1], networkingv1.PolicyTypeEgress, server, server.port) {
			return labelAdvice(&policy.Spec.PodSelector)
		}
	}
	return fmt.Sprintf("it lets no pod out to port %d in namespace %s; %s",
		server.port.ContainerPort, server.namespace, addPolicy)
}

func labelAdvice(selector *metav1.LabelSelector) string {
	wanted := labels.Set{}
	maps.Copy(wanted, selector.MatchLabels)
	for _, expression := range selector.MatchExpressions {
		switch expression.Operator {
		case metav1.LabelSelectorOpIn:
			wanted[expression.Key] = cmp.Or(expression.Values...)
		case metav1.LabelSelectorOpExists:
			wanted[expression.Key] = "true"
		default: // The others ask for a label to be absent.
		}
	}
	text, _ := json.Marshal(wanted) // A map of strings always encodes.
	return fmt.Sprintf("label the load's pod as a client, with `agents: {labels: %s}` in the scenario", text)
}

func describe(peer networkingv1.NetworkPolicyPeer, policyNamespace string) string {
	switch {
	case peer.IPBlock != nil:
		return "addresses in " + peer.IPBlock.CIDR
	case peer.NamespaceSelector != nil:
		return "namespaces with " + metav1.FormatLabelSelector(peer.NamespaceSelector)
	}
	return "pods of namespace " + policyNamespace
}
