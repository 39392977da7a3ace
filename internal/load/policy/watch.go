package policy

import (
	"context"
	"fmt"
	"net/netip"
	"slices"
	"strconv"
	"strings"
	"sync"

	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	coreinformers "k8s.io/client-go/informers/core/v1"
	networkinginformers "k8s.io/client-go/informers/networking/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/cache"
)

// Target is a port of a Service, by number or by name.
type Target struct{ Namespace, Service, Port string }

// nameServer is where every lookup of a Service's name goes.
var nameServer = end{
	namespace: metav1.NamespaceSystem, labels: labels.Set{"k8s-app": "kube-dns"},
	namespaceLabels: labels.Set{corev1.LabelMetadataName: metav1.NamespaceSystem},
	port:            corev1.ContainerPort{Name: "dns", ContainerPort: 53, Protocol: corev1.ProtocolUDP},
}

// Watch follows the policies, Services and pods between one client and its targets.
type Watch struct {
	client     *corev1.Pod
	targets    []Target
	namespaces map[string]*namespace
	stop       context.CancelFunc
	running    sync.WaitGroup
}

type namespace struct {
	labels                   labels.Set
	policies, services, pods cache.SharedIndexInformer
}

// Start returns once it has read the cluster. It fails if the user may not list the policies.
func Start(ctx context.Context, api kubernetes.Interface, client *corev1.Pod, targets []Target) (*Watch, error) {
	life, stop := context.WithCancel(context.WithoutCancel(ctx))
	w := &Watch{client: client, targets: targets, namespaces: map[string]*namespace{}, stop: stop}
	var synced []cache.InformerSynced
	for _, target := range append([]Target{{Namespace: client.Namespace}}, targets...) {
		if w.namespaces[target.Namespace] != nil {
			continue
		}
		watched, err := newNamespace(ctx, api, target.Namespace)
		if err != nil {
			w.Stop()
			return nil, err
		}
		w.namespaces[target.Namespace] = watched
		for _, informer := range []cache.SharedIndexInformer{watched.policies, watched.services, watched.pods} {
			w.running.Go(func() { informer.RunWithContext(life) })
			synced = append(synced, informer.HasSynced)
		}
	}
	if !cache.WaitForCacheSync(ctx.Done(), synced...) {
		w.Stop()
		return nil, context.Cause(ctx)
	}
	return w, nil
}

func newNamespace(ctx context.Context, api kubernetes.Interface, name string) (*namespace, error) {
	// An informer that is refused would try again for ever.
	if _, err := api.NetworkingV1().NetworkPolicies(name).List(ctx, metav1.ListOptions{Limit: 1}); err != nil {
		return nil, fmt.Errorf("listing the NetworkPolicies of namespace %s: %w", name, err)
	}
	object, err := api.CoreV1().Namespaces().Get(ctx, name, metav1.GetOptions{})
	if err != nil {
		return nil, fmt.Errorf("reading namespace %s: %w", name, err)
	}
	return &namespace{
		labels:   object.Labels,
		policies: networkinginformers.NewNetworkPolicyInformer(api, name, 0, nil),
		services: coreinformers.NewServiceInformer(api, name, 0, nil),
		pods:     coreinformers.NewPodInformer(api, name, 0, nil),
	}, nil
}

// Stop ends the watches.
func (w *Watch) Stop() {
	w.stop()
	w.running.Wait()
}

// Blocks returns one for each target that the policies now keep the client from, wholly or in part.
func (w *Watch) Blocks() (blocks []Block) {
	var policies []*networkingv1.NetworkPolicy
	for _, watched := range w.namespaces {
		policies = append(policies, list[*networkingv1.NetworkPolicy](watched.policies)...)
	}
	if len(policies) == 0 {
		return nil
	}
	for _, target := range w.targets {
		for _, server := range append(w.servers(target), nameServer) {
			if block, blocked := evaluate(policies, w.endOf(w.client), server); blocked {
				block.Target = target
				blocks = append(blocks, block)
				break
			}
		}
	}
	return blocks
}

// list sorts by name, so that the same objects always give the same block.
func list[T metav1.Object](informer cache.SharedIndexInformer) (objects []T) {
	for _, object := range informer.GetStore().List() {
		objects = append(objects, object.(T))
	}
	slices.SortFunc(objects, func(a, b T) int { return strings.Compare(a.GetName(), b.GetName()) })
	return objects
}

func (w *Watch) endOf(pod *corev1.Pod) end {
	address, _ := netip.ParseAddr(pod.Status.PodIP) // An end may lack one.
	return end{
		namespace: pod.Namespace, labels: pod.Labels, namespaceLabels: w.namespaces[pod.Namespace].labels, address: address,
	}
}

// servers returns the Ready pods behind a target.
func (w *Watch) servers(target Target) (servers []end) {
	watched := w.namespaces[target.Namespace]
	object, exists, err := watched.services.GetStore().GetByKey(target.Namespace + "/" + target.Service)
	if err != nil || !exists {
		return nil
	}
	service := object.(*corev1.Service).Spec
	index := slices.IndexFunc(service.Ports, func(port corev1.ServicePort) bool {
		return port.Name == target.Port || strconv.Itoa(int(port.Port)) == target.Port
	})
	if index < 0 || len(service.Selector) == 0 {
		return nil
	}
	for _, pod := range list[*corev1.Pod](watched.pods) {
		if isReady(pod) && labels.SelectorFromSet(service.Selector).Matches(labels.Set(pod.Labels)) {
			server := w.endOf(pod)
			server.port = portOf(pod, service.Ports[index])
			servers = append(servers, server)
		}
	}
	return servers
}

func isReady(pod *corev1.Pod) bool {
	return slices.ContainsFunc(pod.Status.Conditions, func(condition corev1.PodCondition) bool {
		return condition.Type == corev1.PodReady && condition.Status == corev1.ConditionTrue
	})
}

// portOf returns the pod's own port, since that is the one that policies speak of.
func portOf(pod *corev1.Pod, port corev1.ServicePort) corev1.ContainerPort {
	wanted := port.TargetPort
	for _, container := range slices.Concat(pod.Spec.Containers, pod.Spec.InitContainers) {
		for _, declared := range container.Ports {
			isWanted := declared.ContainerPort == wanted.IntVal || (wanted.StrVal != "" && declared.Name == wanted.StrVal)
			if isWanted && declared.Protocol == port.Protocol {
				return declared
			}
		}
	}
	return corev1.ContainerPort{ContainerPort: wanted.IntVal}
}
