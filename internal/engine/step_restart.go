package engine

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/midflight-dev/midflight/internal/plan"
	"github.com/midflight-dev/midflight/scenarios"
)

// restartStep does what `kubectl rollout restart` does, to every workload of the chart.
type restartStep struct{}

const restartPatch = `{"spec":{"template":{"metadata":{"annotations":{"kubectl.kubernetes.io/restartedAt":%q}}}}}`

func (restartStep) run(ctx context.Context, e *env, planned plan.Step) error {
	return e.unlessStuck(ctx, planned, func(ctx context.Context) error {
		e.hop.faults.signal(scenarios.UpgradeStarted)
		patch := fmt.Sprintf(restartPatch, time.Now().Format(time.RFC3339Nano))
		for _, workload := range e.plan.Stops[planned.Stop].Restartable() {
			name := strings.ToLower(workload.GetKind()) + "/" + workload.GetName()
			if err := e.objects.Patch(ctx, e.plan.NamespaceOr(workload.GetNamespace()), name, "merge", patch); err != nil {
				return err
			}
		}
		return nil
	})
}
