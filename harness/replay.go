package harness

import "k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

// Rendered returns the objects of the first release and of the last, in which the release's own namespace is
// left empty. A chart that cannot be rendered without a cluster has none.
func (j *Job) Rendered() (first, last []*unstructured.Unstructured) {
	objectsOf := func(s stop) (objects []*unstructured.Unstructured) {
		for _, object := range s.rendered {
			if objects = append(objects, object.DeepCopy()); object.GetNamespace() == j.plan.Namespace {
				objects[len(objects)-1].SetNamespace("")
			}
		}
		return objects
	}
	return objectsOf(j.stops[0]), objectsOf(j.stops[len(j.stops)-1])
}
