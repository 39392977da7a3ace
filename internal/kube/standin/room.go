package standin

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"

	"github.com/dustin/go-humanize"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/version"
	"k8s.io/client-go/dynamic"
	podresources "k8s.io/component-helpers/resource"
	"sigs.k8s.io/yaml"
)

// largestNode lists what a node can offer more of. A pod that asks for more than this would fit no real node either.
var largestNode = corev1.ResourceList{
	corev1.ResourceCPU:              resource.MustParse("192"),
	corev1.ResourceMemory:           resource.MustParse("4Ti"),
	corev1.ResourceEphemeralStorage: resource.MustParse("64Ti"),
}

// PolicyAPI is the API of MutatingAdmissionPolicy in a version of Kubernetes, or is empty if there is none to use.
// A beta API must be turned on when the cluster is made.
func PolicyAPI(kubernetes *version.Version) (api string, isBeta bool) {
	switch {
	case kubernetes.AtLeast(version.MajorMinor(1, 36)):
		return "admissionregistration.k8s.io/v1", false
	case kubernetes.AtLeast(version.MajorMinor(1, 34)):
		return "admissionregistration.k8s.io/v1beta1", true
	}
	return "", false
}

// allocatablePolicy keeps a kubelet from lowering its node's allocatable resources, which it would do every 10 s.
// The scheduler and the kubelet both admit pods by the figures in the API, and cgroups follow the real machine.
var allocatablePolicy = map[string]string{
	"mutatingadmissionpolicies": `
kind: MutatingAdmissionPolicy
metadata: {name: midflight-keep-allocatable}
spec:
  failurePolicy: Ignore
  reinvocationPolicy: Never
  matchConstraints:
    resourceRules:
      - {apiGroups: [""], apiVersions: [v1], operations: [UPDATE], resources: [nodes/status]}
  matchConditions:
    - {name: from-a-kubelet, expression: "'system:nodes' in request.userInfo.groups"}
  mutations:
    - patchType: JSONPatch
      jsonPatch:
        expression: >-
          ['cpu', 'memory', 'ephemeral-storage']
          .filter(r, r in oldObject.status.allocatable)
          .filter(r, quantity(oldObject.status.allocatable[r]).isGreaterThan(quantity(oldObject.status.capacity[r])))
          .map(r, JSONPatch{op: 'add', path: '/status/allocatable/' + r, value: oldObject.status.allocatable[r]})
`,
	"mutatingadmissionpolicybindings": `
kind: MutatingAdmissionPolicyBinding
metadata: {name: midflight-keep-allocatable}
spec: {policyName: midflight-keep-allocatable}
`,
}

func keepAllocatable(ctx context.Context, client dynamic.Interface, kubernetes *version.Version) error {
	api, _ := PolicyAPI(kubernetes)
	if api == "" {
		return nil
	}
	for plural, manifest := range allocatablePolicy {
		var object unstructured.Unstructured
		if err := yaml.Unmarshal([]byte(manifest), &object); err != nil {
			return err
		}
		object.SetAPIVersion(api)
		at := schema.FromAPIVersionAndKind(api, "").GroupVersion().WithResource(plural)
		if _, err := client.Resource(at).Create(ctx, &object, metav1.CreateOptions{}); unlessExists(err) != nil {
			return err
		}
	}
	return nil
}

// demand is what the pods that are on a node, or that wait for one, request of one resource.
type demand struct {
	total resource.Quantity
	// wanted leaves room for each pod outside kube-system to be doubled, so that a surge need not wait or preempt.
	wanted     resource.Quantity
	namespaces map[string]bool
}

func demandOn(node *corev1.Node, pods []*corev1.Pod, kind corev1.ResourceName) demand {
	sum := demand{namespaces: map[string]bool{}}
	for _, pod := range pods {
		ended := pod.Status.Phase == corev1.PodSucceeded || pod.Status.Phase == corev1.PodFailed
		if ended || (pod.Spec.NodeName != "" && pod.Spec.NodeName != node.Name) {
			continue
		}
		request := podresources.PodRequests(pod, podresources.PodResourcesOptions{})[kind]
		if request.IsZero() || request.Cmp(largestNode[kind]) > 0 {
			continue
		}
		sum.total.Add(request)
		sum.wanted.Add(request)
		if pod.Namespace != metav1.NamespaceSystem {
			sum.wanted.Add(request)
			sum.namespaces[pod.Namespace] = true
		}
	}
	return sum
}

// makeRoom has a node offer more than its machine has. Since no pod is changed, limits, QoS classes, quotas and
// template hashes are those of production. It offers no more than is needed, because a pod can read the figure.
func (c *Controller) makeRoom(ctx context.Context, node *corev1.Node, pods []*corev1.Pod) error {
	if api, _ := PolicyAPI(c.cluster.Version); api == "" {
		return nil // The kubelet would take the room back, and then refuse the pods that were sent to it.
	}
	raised := corev1.ResourceList{}
	for _, kind := range slices.Sorted(maps.Keys(largestNode)) {
		machine, isKnown := node.Status.Capacity[kind]
		if !isKnown {
			continue
		}
		demand := demandOn(node, pods, kind)
		offered := node.Status.Allocatable[kind]
		if demand.wanted.Cmp(offered) > 0 {
			raised[kind], offered = demand.wanted, demand.wanted
		}
		if demand.total.Cmp(machine) > 0 {
			c.noteRoom(kind, demand, machine, offered)
		}
	}
	return c.setAllocatable(ctx, node, raised)
}

func (c *Controller) noteRoom(kind corev1.ResourceName, demand demand, machine, offered resource.Quantity) {
	for namespace := range demand.namespaces {
		c.note(namespace, Note{
			What: fmt.Sprintf("whether the pods' %s requests fit", kind),
			Why: fmt.Sprintf("they exceed this machine, so the node's allocatable %s was scaled from %s to %s; "+
				"no pod was changed", kind, show(kind, machine), show(kind, offered)),
		})
	}
}

func (c *Controller) setAllocatable(ctx context.Context, node *corev1.Node, raised corev1.ResourceList) error {
	if len(raised) == 0 {
		return nil
	}
	figures, err := json.Marshal(raised)
	if err != nil {
		return err
	}
	// The version keeps a pass that has yet to see the last raise from undoing it.
	patch := fmt.Appendf(nil, `{"metadata": {"resourceVersion": %q}, "status": {"allocatable": %s}}`,
		node.ResourceVersion, figures)
	_, err = c.client.CoreV1().Nodes().Patch(ctx, node.Name, types.MergePatchType, patch, metav1.PatchOptions{}, "status")
	if err != nil {
		return fmt.Errorf("making room on node %s: %w", node.Name, err)
	}
	return nil
}

func show(kind corev1.ResourceName, amount resource.Quantity) string {
	if kind == corev1.ResourceCPU {
		return fmt.Sprintf("%g cores", float64(amount.MilliValue())/1000)
	}
	return humanize.IBytes(uint64(amount.Value()))
}
