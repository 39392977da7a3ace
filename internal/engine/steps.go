package engine

import (
	"context"

	"github.com/midflight-dev/midflight/internal/plan"
	"github.com/midflight-dev/midflight/scenarios"
)

// step is one kind of thing that a run does.
type step interface {
	run(ctx context.Context, e *env, planned plan.Step) error
}

// closingStep is a step that ends the faults, and that may run after another step has failed.
type closingStep interface {
	step
	shouldRun(ctx context.Context, e *env, planned plan.Step) bool
}

// supportingStep is a step whose failure says nothing of the candidate, and so makes the run inconclusive.
type supportingStep interface {
	step
	// problem words such a failure. It returns nil if this one is to be judged like any other step's.
	problem(planned plan.Step, err error) error
}

var steps = map[scenarios.StepKind]step{
	scenarios.Apply:        applyStep{},
	scenarios.PatchOne:     patchStep{},
	scenarios.Command:      commandStep{},
	scenarios.Install:      installStep{},
	scenarios.Warm:         warmStep{},
	scenarios.Baseline:     baselineStep{},
	scenarios.Upgrade:      upgradeStep{},
	scenarios.Rollback:     rollbackStep{},
	scenarios.Restart:      restartStep{},
	scenarios.Pause:        pauseStep{},
	scenarios.Mix:          mixStep{},
	scenarios.HoldSkew:     skewStep{},
	scenarios.Resume:       resumeStep{},
	scenarios.Converge:     convergeStep{},
	scenarios.Await:        awaitStep{},
	scenarios.Check:        checkStep{},
	scenarios.Soak:         soakStep{},
	scenarios.Control:      controlStep{},
	scenarios.Recover:      recoverStep{},
	scenarios.Drain:        drainStep{},
	scenarios.SeedObjects:  seedStep{},
	scenarios.Inspect:      inspectStep{},
	scenarios.ReadBack:     readBackStep{},
	scenarios.CompareFresh: compareFreshStep{},
}
