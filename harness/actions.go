package harness

import (
	"context"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/midflight-dev/midflight/internal/kube/apply"
	"github.com/midflight-dev/midflight/scenarios"
)

func (r *runner) act(ctx context.Context, step scenarios.Step, manifests []*unstructured.Unstructured) error {
	ctx, cancel := context.WithTimeout(ctx, r.leg.Timing.Timeout)
	defer cancel()
	namespace := r.namespaceOr(step.Action.Namespace)
	if step.Kind == scenarios.Command {
		return r.command(ctx, step, namespace)
	}
	objects, err := apply.NewObjects(r.helm.RESTConfig(), namespace)
	if err != nil {
		return err
	}
	if patch := step.Action.Patch; patch != nil {
		return objects.Patch(ctx, patch.Object, namespace, patch.Type, []byte(patch.With))
	}
	return objects.Apply(ctx, manifests)
}
