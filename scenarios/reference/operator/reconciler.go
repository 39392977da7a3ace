package main

import (
	"context"
	"maps"
	"os"
	"reflect"
	"slices"
	"strings"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

const defaultTier = "standard"

var started = time.Now()

// olderFields are all that a release before the candidate has in its Go type.
var olderFields = []string{"size", "label", "discount", "grace"}

func specOf(shelf *unstructured.Unstructured) map[string]any {
	spec, _ := shelf.Object["spec"].(map[string]any) // The schema requires it.
	return spec
}

type reconciler struct {
	client.Client
	// touched holds the shelves that this process has written to.
	touched map[string]bool
}

func (r *reconciler) Reconcile(ctx context.Context, request ctrl.Request) (ctrl.Result, error) {
	if lease, _ := time.ParseDuration(os.Getenv("AWAIT_LEASE")); time.Since(started) < lease {
		return ctrl.Result{RequeueAfter: lease - time.Since(started)}, nil
	}
	shelf := newShelf()
	err := r.Get(ctx, request.NamespacedName, shelf)
	if err == nil && setting("MIGRATE", "recreate") && specOf(shelf)["tier"] == nil {
		err = r.recreate(ctx, shelf)
	}
	for _, step := range []func(context.Context, *unstructured.Unstructured) error{r.tend, r.runPods, r.report} {
		if err == nil {
			err = step(ctx, shelf)
		}
	}
	return ctrl.Result{}, client.IgnoreNotFound(err)
}

func (r *reconciler) recreate(ctx context.Context, shelf *unstructured.Unstructured) error {
	if err := r.Delete(ctx, shelf); err != nil {
		return err
	}
	shelf.Object["metadata"] = map[string]any{"name": shelf.GetName(), "namespace": namespace}
	return r.Create(ctx, shelf)
}

// tend brings the spec up to date.
func (r *reconciler) tend(ctx context.Context, shelf *unstructured.Unstructured) error {
	before, spec := shelf.DeepCopy(), specOf(shelf)
	if isCandidate && spec["tier"] == nil && !setting("MIGRATE", "none") {
		spec["tier"] = defaultTier
	}
	if isCandidate && spec["tags"] == nil && os.Getenv("TAG") != "" {
		spec["tags"] = []any{"stocked"}
	}
	if label, has := spec["label"].(string); has && setting("MIGRATE", "rewrite") {
		spec["label"] = strings.ToUpper(label)
	}
	if setting("DISCOUNTS", "false") && !setting("DISABLED_FIELDS", "leave") {
		delete(spec, "discount")
	}
	whole := setting("WRITES", "update") && !isCandidate
	if whole {
		maps.DeleteFunc(spec, func(field string, _ any) bool { return !slices.Contains(olderFields, field) })
	}
	// Any write stores the object without the fields that the present schema lacks.
	firstTouch := setting("TOUCH", "true") && !r.touched[shelf.GetName()]
	if reflect.DeepEqual(before, shelf) && !firstTouch {
		return nil
	}
	r.touched[shelf.GetName()] = true
	shelf.SetAnnotations(map[string]string{"tended": time.Now().Format(time.RFC3339Nano)})
	if whole {
		time.Sleep(300 * time.Millisecond) // Two controllers at odds would otherwise spin.
		return r.Update(ctx, shelf)
	}
	return r.Patch(ctx, shelf, client.MergeFrom(before))
}

// runPods gives each shelf a Deployment, if there is an image for it.
func (r *reconciler) runPods(ctx context.Context, shelf *unstructured.Unstructured) error {
	image := os.Getenv("SHELF_IMAGE")
	if image == "" {
		return nil
	}
	grace, _ := specOf(shelf)["grace"].(int64)
	labels := map[string]string{"shelf": shelf.GetName()}
	deployment := &appsv1.Deployment{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: shelf.GetName()}}
	_, err := ctrl.CreateOrUpdate(ctx, r.Client, deployment, func() error {
		template := &deployment.Spec.Template
		if deployment.Spec.Selector == nil {
			deployment.Spec.Selector, template.Labels = &metav1.LabelSelector{MatchLabels: labels}, labels
			template.Spec.Containers = []corev1.Container{{
				Name: "app", Image: image, ImagePullPolicy: corev1.PullNever,
				Env: []corev1.EnvVar{{Name: "SHUTDOWN", Value: "exit"}},
			}}
		}
		template.Spec.TerminationGracePeriodSeconds = &grace
		return ctrl.SetControllerReference(shelf, deployment, r.Scheme())
	})
	return err
}

func (r *reconciler) report(ctx context.Context, shelf *unstructured.Unstructured) error {
	condition := map[string]any{"type": "Ready", "status": "True", "observedGeneration": shelf.GetGeneration()}
	if setting("REQUIRE_TIER", "true") && specOf(shelf)["tier"] == nil {
		condition["status"], condition["message"] = "False", "it has no tier"
	}
	before := shelf.DeepCopy()
	shelf.Object["status"] = map[string]any{"conditions": []any{condition}}
	if reflect.DeepEqual(before, shelf) {
		return nil
	}
	return r.Status().Patch(ctx, shelf, client.MergeFrom(before))
}
