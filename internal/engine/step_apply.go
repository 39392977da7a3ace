package engine

import (
	"context"

	"github.com/midflight-dev/midflight/internal/plan"
)

type applyStep struct{}

func (applyStep) run(ctx context.Context, e *env, planned plan.Step) error {
	ctx, cancel := e.withStepTimeout(ctx)
	defer cancel()
	return e.objects.Apply(ctx, e.plan.NamespaceOr(planned.Action.Namespace), planned.Manifests)
}

type patchStep struct{}

func (patchStep) run(ctx context.Context, e *env, planned plan.Step) error {
	ctx, cancel := e.withStepTimeout(ctx)
	defer cancel()
	patch := planned.Action.Patch
	return e.objects.Patch(ctx, e.plan.NamespaceOr(planned.Action.Namespace), patch.Object, patch.Type, string(patch.With))
}
