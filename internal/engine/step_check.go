package engine

import (
	"context"
	"errors"
	"fmt"
	"os/exec"

	"github.com/midflight-dev/midflight/internal/plan"
	"github.com/midflight-dev/midflight/results"
)

// checkStep is one of checks.commands. Later steps still run after it has failed.
type checkStep struct{}

func (checkStep) run(ctx context.Context, e *env, planned plan.Step) error {
	err := commandStep{}.run(ctx, e, planned)
	// A command that could not start, ran out of time or was killed has checked nothing.
	exit, hasEnded := errors.AsType[*exec.ExitError](err)
	if !hasEnded || !exit.Exited() || ctx.Err() != nil {
		return err
	}
	stop := e.plan.Stops[planned.Stop]
	e.Find(results.Finding{
		Check: "check-failed", Severity: results.SeverityError, Object: planned.Path,
		Message: fmt.Sprintf("%s failed after the %s of %s: %v", planned.Title, stop.Phase, stop.Chart.Info.Version, err),
	})
	return nil
}
