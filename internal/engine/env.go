package engine

import (
	"context"
	"slices"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/midflight-dev/midflight/clusters"
	"github.com/midflight-dev/midflight/internal/deploy"
	"github.com/midflight-dev/midflight/internal/faults"
	"github.com/midflight-dev/midflight/internal/kube/observe"
	"github.com/midflight-dev/midflight/internal/load"
	"github.com/midflight-dev/midflight/internal/plan"
	"github.com/midflight-dev/midflight/internal/recording"
	"github.com/midflight-dev/midflight/results"
)

// env is what a step works with.
type env struct {
	*recording.Recording
	parts
	plan    *plan.Plan
	lease   clusters.Lease
	options Options

	rollout  *rollout
	pressure *pressureLog
	// watchers are ended by stopWatching.
	watchers []func()

	hop         hop
	loadStarted bool
	// breached is true once the run is known to have failed.
	breached bool
	leftover firstError
}

// parts are the ways in which a step reaches the cluster. Tests give fakes.
type parts struct {
	deployers map[*plan.Plan]deploy.Deployer
	// provideKinds gives a release the stand-ins that it needs at a stop.
	provideKinds func(ctx context.Context, release *plan.Plan, stop int) error
	objects      objectWriter
	observer     observer
	load         loadDriver
	state        stateChecker
	inject       func(context.Context, faults.Spec) (*faults.Active, error)
	connected    func(fromIP, toIP string) bool
	kubeconfig   string
}

// objectWriter changes objects for steps other than the deployer's. The namespace is for objects that name none.
type objectWriter interface {
	Apply(ctx context.Context, namespace string, objects []*unstructured.Unstructured) error
	Patch(ctx context.Context, namespace, object, patchType, patch string) error
	// RolloutSettings returns a Deployment's minReadySeconds and progressDeadlineSeconds.
	RolloutSettings(ctx context.Context, namespace, deployment string) (minReady, deadline int32, err error)
}

type observer interface {
	Converge(ctx context.Context, still time.Duration) (settledAt time.Duration, err error)
	AwaitStuck(ctx context.Context, after time.Duration) *observe.Stuck
	// FollowCustom adds custom resources to what must converge.
	FollowCustom(context.Context, []*unstructured.Unstructured) error
	IsRolling() bool
	NeverHealthy() []observe.Stuck
	WhyLate(stillFor time.Duration) error
	KeepLogs()
	RecordMemory(context.Context) error
}

type loadDriver interface {
	Warm(context.Context) error
	Start(context.Context) error
	Progress() load.Progress
	Pending(dueBefore time.Duration) bool
	Stop(context.Context) error
	ReadBack(context.Context) error
}

type stateChecker interface {
	Seed(ctx context.Context, stop int, moment string) error
	// Inspect is given the time in which both releases were at work.
	Inspect(ctx context.Context, stop int, rollBegan, settledAt time.Duration) error
	CompareFresh(context.Context) error
}

// hop is the state of the present move along the path.
type hop struct {
	faults *hopFaults
	hold   hold
	// deployedTo is the latest stop that the deployer was asked to go to.
	deployedTo int
	// revisions are those that each release had before its latest move.
	revisions map[*plan.Plan]int
	// moved are the releases that the deployers were asked to take there, in order.
	moved            []*plan.Plan
	began, settledAt time.Duration
}

func newEnv(p *plan.Plan, lease clusters.Lease, options Options) (*env, error) {
	rec, err := recording.Begin(p.Record, p.Secrets, options.Options)
	if err != nil {
		return nil, err
	}
	return &env{
		Recording: rec, plan: p, lease: lease, options: options,
		rollout: newRollout(rec.Writer), pressure: &pressureLog{recorder: rec.Writer},
		hop: hop{faults: noFaults(), revisions: map[*plan.Plan]int{}},
	}, nil
}

// stopWatching may be called more than once.
func (e *env) stopWatching() {
	for _, stop := range slices.Backward(e.watchers) {
		stop()
	}
	e.watchers = nil
}

// withStepTimeout bounds a step that has no rollout to watch.
func (e *env) withStepTimeout(ctx context.Context) (context.Context, context.CancelFunc) {
	return context.WithTimeout(ctx, e.plan.Leg.Timing.Timeout)
}

func (e *env) hopPhase(stop int) results.Phase {
	to := e.plan.Stops[stop]
	return results.Phase{Name: to.Phase, Hop: stop, Budget: plan.DescribeBudget(to.Hop.Budget)}
}

// firstError keeps the message of the first error that it is given.
type firstError struct {
	mu      sync.Mutex
	message string
}

func (f *firstError) note(err error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if err != nil && f.message == "" {
		f.message = err.Error()
	}
}

func (f *firstError) get() string {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.message
}
