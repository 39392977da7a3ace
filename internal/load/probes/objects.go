package probes

import (
	"context"
	"maps"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"

	"github.com/midflight-dev/midflight/internal/kube/apply"
	"github.com/midflight-dev/midflight/scenarios"
)

// Label marks the objects that a probe makes. Its value is the run's ID.
const Label = "midflight.dev/probe"

// Objects are the manifests that each attempt makes its own copy of.
type Objects struct {
	manifests []*unstructured.Unstructured
	resources []apply.Resource
	run       string
}

// Locate finds where each manifest goes.
func Locate(
	ctx context.Context, client *apply.Objects, manifests []*unstructured.Unstructured, run string,
) (*Objects, error) {
	o := &Objects{manifests: manifests, run: run}
	for _, manifest := range manifests {
		resource, err := client.Resource(ctx, manifest)
		if err != nil {
			return nil, err
		}
		o.resources = append(o.resources, resource)
	}
	return o, nil
}

func withID(id string) map[string]string { return map[string]string{"id": id} }

func (o *Objects) name(i int, id string) string {
	return scenarios.Expand(o.manifests[i].GetName(), withID(id))
}

func (o *Objects) create(ctx context.Context, i int, id string) (types.UID, error) {
	object := &unstructured.Unstructured{Object: scenarios.ExpandValues(o.manifests[i].Object, withID(id))}
	labels := map[string]string{}
	maps.Copy(labels, object.GetLabels())
	labels[Label] = o.run
	object.SetLabels(labels)
	object.SetNamespace(o.resources[i].Namespace)
	options := metav1.CreateOptions{FieldManager: "midflight", FieldValidation: metav1.FieldValidationStrict}
	made, err := o.resources[i].Create(ctx, object, options)
	if err != nil {
		return "", err
	}
	return made.GetUID(), nil
}

// remove deletes an object, unless it is gone or another has taken its name.
func remove(ctx context.Context, resource apply.Resource, name string, uid types.UID) error {
	options := metav1.NewPreconditionDeleteOptions(string(uid))
	options.PropagationPolicy = new(metav1.DeletePropagationBackground)
	err := resource.Delete(ctx, name, *options)
	if apierrors.IsNotFound(err) || apierrors.IsConflict(err) {
		return nil
	}
	return err
}

// tidyLimit bounds the deletions that follow an attempt's result. Sweep gets what they miss.
const tidyLimit = 15 * time.Second

// tidy goes by the label, since a creation that failed may have gone through, or met a stranger's object.
func (o *Objects) tidy(ctx context.Context, id string) {
	ctx, cancel := context.WithTimeout(ctx, tidyLimit)
	defer cancel()
	for i, resource := range slices.Backward(o.resources) {
		object, err := resource.Get(ctx, o.name(i, id), metav1.GetOptions{})
		if err == nil && object.GetLabels()[Label] == o.run {
			_ = remove(ctx, resource, object.GetName(), object.GetUID())
		}
	}
}

// Sweep deletes whatever the run's attempts left behind, and gives finalizers a while.
func (o *Objects) Sweep(ctx context.Context) error {
	finalizing, cancel := context.WithTimeout(ctx, apply.FinalizersLimit)
	defer cancel()
	for _, resource := range slices.Backward(o.resources) {
		for {
			found, err := o.removeAll(ctx, resource)
			if err != nil {
				return err
			}
			if !found || !waitToRetry(finalizing) {
				break
			}
		}
	}
	return nil
}

// removeAll deletes the run's objects of one resource, and reports whether there were any.
func (o *Objects) removeAll(ctx context.Context, resource apply.Resource) (found bool, err error) {
	left, err := resource.List(ctx, metav1.ListOptions{LabelSelector: Label + "=" + o.run})
	if apierrors.IsNotFound(err) {
		return false, nil
	}
	if err != nil {
		return false, err
	}
	for _, object := range left.Items {
		if err := remove(ctx, resource, object.GetName(), object.GetUID()); err != nil {
			return true, err
		}
	}
	return len(left.Items) > 0, nil
}
