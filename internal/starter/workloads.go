package starter

import (
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
)

// workloads holds a chart's pod templates under each of their labels, in the chart's order.
type workloads map[label][]*corev1.PodTemplateSpec

type label struct{ namespace, key, value string }

func workloadsOf(objects []*unstructured.Unstructured) workloads {
	index := workloads{}
	for _, object := range objects {
		template, ok := templateOf(object)
		if !ok {
			continue
		}
		for key, value := range template.Labels {
			at := label{object.GetNamespace(), key, value}
			index[at] = append(index[at], &template)
		}
	}
	return index
}

// behind returns the containers that a Service selects.
func (w workloads) behind(service corev1.Service) (containers []corev1.Container) {
	// Every pod of a chart has some labels alike, so only those with the selector's rarest are looked at.
	var candidates []*corev1.PodTemplateSpec
	for key, value := range service.Spec.Selector {
		having := w[label{service.Namespace, key, value}]
		if len(having) == 0 {
			return nil
		}
		if candidates == nil || len(having) < len(candidates) {
			candidates = having
		}
	}
	selector := labels.SelectorFromSet(service.Spec.Selector)
	for _, template := range candidates {
		if selector.Matches(labels.Set(template.Labels)) {
			containers = append(containers, template.Spec.Containers...)
		}
	}
	return containers
}
