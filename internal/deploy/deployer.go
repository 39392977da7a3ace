package deploy

import (
	"context"
	"time"

	"github.com/midflight-dev/midflight/internal/chart"
	"github.com/midflight-dev/midflight/internal/helmvalues"
)

// Version is what a release is moved to.
type Version struct {
	Chart  *chart.Chart
	Values helmvalues.Values
	// Command deploys it, in Dir, if no Helm does.
	Command []string
	Dir     string
	// PostRender changes the rendered manifests before they are applied. It may be nil.
	PostRender func(manifests []byte) ([]byte, error)
}

// Applied is what happened during one call of a deployer. It is filled in even if the call fails.
type Applied struct {
	Hooks     []Hook
	Obstacles Obstacles
}

// Deployer moves one release from version to version. It may also be a RollBacker and an Interrupter.
type Deployer interface {
	// Apply installs the release at its first call, and upgrades it at each later one.
	// An error that is neither ErrRejected nor ErrTimedOut is not the chart's fault.
	Apply(ctx context.Context, to Version) (Applied, error)
}

// RollBacker is a Deployer that keeps a history.
type RollBacker interface {
	// Revision returns the newest revision that was deployed in full.
	Revision() (int, error)
	RollBack(ctx context.Context, revision int) (Applied, error)
	// Unlock rolls back only if an earlier call left the release pending, in which state it takes no upgrade.
	Unlock(ctx context.Context, revision int) (Applied, error)
}

// Interrupter is a Deployer that can be killed in the middle of an upgrade.
type Interrupter interface {
	// ApplyUntil is Apply by a deployer that dies once kill is closed, and then fails with ErrKilled.
	ApplyUntil(ctx context.Context, kill <-chan struct{}, to Version) (Applied, Interruption, error)
}

// Interruption says whether a kill took effect.
type Interruption struct {
	Confirmed bool
	At        time.Time
	// Evidence says what the kill left behind, or why it is not confirmed.
	Evidence string
}
