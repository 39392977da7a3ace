package observe

import (
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
)

// Ignore leaves out the objects that have all of some labels, and the workloads whose pods do.
// It comes before any Watch.
func (o *Observer) Ignore(having map[string]string) {
	if len(having) > 0 {
		o.ignored = append(o.ignored, labels.SelectorFromSet(having))
	}
}

func (o *Observer) ignores(object metav1.Object) bool {
	var ofPods labels.Set
	switch workload := object.(type) {
	case *appsv1.Deployment:
		ofPods = workload.Spec.Template.Labels
	case *appsv1.StatefulSet:
		ofPods = workload.Spec.Template.Labels
	case *appsv1.DaemonSet:
		ofPods = workload.Spec.Template.Labels
	}
	return slices.ContainsFunc(o.ignored, func(s labels.Selector) bool {
		return s.Matches(labels.Set(object.GetLabels())) || s.Matches(ofPods)
	})
}
