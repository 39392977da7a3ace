// Package deploy holds what every deployer reports, whichever tool it drives.
package deploy

import (
	"errors"
	"time"
)

var (
	// ErrRejected means that the chart did not render, the API server refused it, or a hook failed.
	ErrRejected = errors.New("rejected")
	// ErrTimedOut means that the deployer's wait or a hook ran out of time while the API server was up.
	ErrTimedOut = errors.New("timed out")
	// ErrKilled means that the deployer was killed before it had a result.
	ErrKilled = errors.New("killed")
)

// Hook is one run of a chart's hook.
type Hook struct {
	Name, Kind string
	// Events are all those for which the hook is declared, such as pre-upgrade.
	Events []string
	// Outcome is Succeeded or Failed, or Running if the action was abandoned meanwhile.
	Outcome        string
	Started, Ended time.Time
}

// Obstacles are the parts of the cluster that did not answer a deployer.
type Obstacles struct {
	// APIServer is true if a request got no answer, or one that said that the server could not serve.
	APIServer bool
	// Webhooks are the Services, as namespace/name, that the API server called in vain.
	Webhooks []string
}
