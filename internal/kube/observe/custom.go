package observe

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	apimeta "k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/kubernetes/scheme"
)

// customState is a custom resource of the chart, such as an Argo Rollout or a database cluster.
type customState struct {
	// waiting is nil once its controller has nothing more to do.
	waiting *Stuck
	// wasHealthy keeps a resource that the test cluster can never make ready from holding the run up.
	wasHealthy bool
	// neverHealthy is what is wrong with such a resource.
	neverHealthy *Stuck
}

// customResource holds the fields that controllers report their progress in, by Kubernetes' conventions.
type customResource struct {
	Spec struct {
		Paused   bool   `json:"paused"`
		Replicas *int64 `json:"replicas"`
	} `json:"spec"`
	Status struct {
		Replicas        *int64             `json:"replicas"`
		UpdatedReplicas int64              `json:"updatedReplicas"`
		Conditions      []metav1.Condition `json:"conditions"`
	} `json:"status"`
}

// FollowCustom adds the custom resources among some objects to what must converge. Each object has its namespace.
func (o *Observer) FollowCustom(ctx context.Context, objects []*unstructured.Unstructured) error {
	var watches []*watcher
	for _, object := range objects {
		kind := object.GroupVersionKind()
		if scheme.Scheme.IsGroupRegistered(kind.Group) || kind.Kind == "CustomResourceDefinition" {
			continue
		}
		key := kind.String() + " in " + object.GetNamespace()
		if o.customKinds[key] {
			continue
		}
		resource, err := o.resourceOf(kind)
		if err != nil {
			return fmt.Errorf("looking up the kind %s: %w", kind.Kind, err)
		}
		if resource == nil {
			continue
		}
		o.customKinds[key] = true
		namespace := ""
		if resource.Namespaced {
			namespace = object.GetNamespace()
		}
		api := o.Dynamic.Resource(kind.GroupVersion().WithResource(resource.Name)).Namespace(namespace)
		o.mu.Lock()
		watches = append(watches, followIfAble(o, api, o.onCustom))
		o.mu.Unlock()
	}
	return o.awaitSync(ctx, watches)
}

// resourceOf returns nil for a kind that the cluster does not serve.
func (o *Observer) resourceOf(kind schema.GroupVersionKind) (*metav1.APIResource, error) {
	served, err := o.client.Discovery().ServerResourcesForGroupVersion(kind.GroupVersion().String())
	if apierrors.IsNotFound(err) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	for _, resource := range served.APIResources {
		if resource.Kind == kind.Kind && !strings.Contains(resource.Name, "/") {
			return &resource, nil
		}
	}
	return nil, nil
}

func (o *Observer) onCustom(object *unstructured.Unstructured, gone bool) {
	uid := string(object.GetUID())
	if gone || helmRelease(object) != o.HelmRelease {
		delete(o.customs, uid)
		return
	}
	state := cmp.Or(o.customs[uid], &customState{})
	o.customs[uid] = state
	before := state.waiting
	state.update(object)
	if !same(before, state.waiting) {
		o.changed, o.progressed = o.recorder.Now(), o.recorder.Now()
	}
}

func (s *customState) update(object *unstructured.Unstructured) {
	var resource customResource
	// A resource whose fields have other types follows none of the conventions.
	_ = runtime.DefaultUnstructuredConverter.FromUnstructured(object.Object, &resource)
	name := object.GetKind() + "/" + object.GetName()
	s.waiting, s.neverHealthy = nil, nil
	if reason := resource.whyMoving(object); reason != "" {
		s.waiting = &Stuck{Object: name, Reason: reason, isMoving: true}
		return
	}
	conditions := resource.Status.Conditions
	unhealthy := slices.IndexFunc(conditions, isUnhealthy)
	if unhealthy < 0 {
		s.wasHealthy = s.wasHealthy || len(conditions) > 0
		return
	}
	condition := conditions[unhealthy]
	reason := fmt.Sprintf("its condition %s is %s: %s", condition.Type, condition.Status, condition.Message)
	wrong := &Stuck{Object: name, Reason: strings.TrimSuffix(reason, ": ")}
	if s.wasHealthy {
		s.waiting = wrong
	} else {
		s.neverHealthy = wrong
	}
}

// NeverHealthy returns the custom resources that were not waited for.
func (o *Observer) NeverHealthy() (all []Stuck) {
	o.mu.Lock()
	defer o.mu.Unlock()
	for _, custom := range sortedValues(o.customs) {
		if custom.neverHealthy != nil {
			all = append(all, *custom.neverHealthy)
		}
	}
	return all
}

// whyMoving returns "" unless the resource's controller has work to do, or has been told to wait.
func (r customResource) whyMoving(object *unstructured.Unstructured) string {
	// Argo gives this number as text, and Flux's CRDs make it -1 until a controller has come.
	field, _, _ := unstructured.NestedFieldNoCopy(object.Object, "status", "observedGeneration")
	observed, notNumber := strconv.ParseInt(fmt.Sprint(field), 10, 64)
	isBehind := notNumber == nil && observed > 0 && observed < object.GetGeneration()
	for _, condition := range r.Status.Conditions {
		isCurrent := condition.ObservedGeneration == 0 || condition.ObservedGeneration >= object.GetGeneration()
		isBehind = isBehind || (condition.Type == "Ready" && !isCurrent)
	}
	_, countsUpdated, _ := unstructured.NestedFieldNoCopy(object.Object, "status", "updatedReplicas")
	isWorkload := r.Status.Replicas != nil
	switch {
	case isWorkload && (r.Spec.Paused || apimeta.IsStatusConditionTrue(r.Status.Conditions, "Paused")):
		return "it is paused"
	case isBehind:
		return "its controller has not seen its latest change"
	case isWorkload && countsUpdated && r.Status.UpdatedReplicas < *cmp.Or(r.Spec.Replicas, r.Status.Replicas):
		return fmt.Sprintf("only %d of its pods are updated", r.Status.UpdatedReplicas)
	}
	return ""
}

func isUnhealthy(condition metav1.Condition) bool {
	switch condition.Type {
	case "Ready", "Available", "Healthy":
		return condition.Status != metav1.ConditionTrue
	case "Reconciling", "Stalled":
		return condition.Status == metav1.ConditionTrue
	}
	return false
}

func (o *Observer) awaitedCustom() *Stuck {
	for _, custom := range sortedValues(o.customs) {
		if custom.waiting != nil {
			return custom.waiting
		}
	}
	return nil
}
