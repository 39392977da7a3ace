package engine

import (
	"context"
	"errors"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/utils/ptr"

	"github.com/midflight-dev/midflight/internal/kube/apply"
	"github.com/midflight-dev/midflight/internal/plan"
)

// runLabel marks the namespace that a run made.
const runLabel = "midflight.dev/run"

// clusterObjects is the objectWriter of a real cluster.
type clusterObjects struct{ config *rest.Config }

func (c clusterObjects) Apply(ctx context.Context, namespace string, objects []*unstructured.Unstructured) error {
	client, err := apply.NewObjects(c.config, namespace)
	if err != nil {
		return err
	}
	return client.Apply(ctx, objects)
}

func (c clusterObjects) Patch(ctx context.Context, namespace, object, patchType, patch string) error {
	client, err := apply.NewObjects(c.config, namespace)
	if err != nil {
		return err
	}
	return client.Patch(ctx, object, namespace, patchType, []byte(patch))
}

func (c clusterObjects) RolloutSettings(ctx context.Context, namespace, name string) (int32, int32, error) {
	const defaultDeadline = 600
	client, err := kubernetes.NewForConfig(c.config)
	if err != nil {
		return 0, 0, err
	}
	deployment, err := client.AppsV1().Deployments(namespace).Get(ctx, name, metav1.GetOptions{})
	if err != nil {
		return 0, 0, err
	}
	return deployment.Spec.MinReadySeconds, ptr.Deref(deployment.Spec.ProgressDeadlineSeconds, defaultDeadline), nil
}

func (c clusterObjects) claimNamespace(ctx context.Context, p *plan.Plan, runID string, mayExist bool) error {
	client, err := kubernetes.NewForConfig(c.config)
	if err != nil {
		return err
	}
	namespaces := client.CoreV1().Namespaces()
	// It is looked for first, since a user who is given a namespace may have no right to make one.
	if mayExist {
		if _, err := namespaces.Get(ctx, p.Namespace, metav1.GetOptions{}); err == nil {
			return nil
		}
	}
	// Helm's marks let a chart that renders its own namespace adopt this one.
	_, err = namespaces.Create(ctx, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{
		Name:   p.Namespace,
		Labels: map[string]string{runLabel: runID, "app.kubernetes.io/managed-by": "Helm"},
		Annotations: map[string]string{
			"meta.helm.sh/release-name": p.Release, "meta.helm.sh/release-namespace": p.Namespace,
		},
	}}, metav1.CreateOptions{})
	switch {
	case err == nil, apierrors.IsAlreadyExists(err) && mayExist:
		return nil
	case apierrors.IsAlreadyExists(err):
		return errors.New(namespaceTaken(p.Namespace))
	}
	return fmt.Errorf("making namespace %s: %w", p.Namespace, err)
}
