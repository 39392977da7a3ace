package results

import "time"

// PlannedFault is a fault of the plan, with what it may cost.
type PlannedFault struct {
	Kind string `json:"kind"`
	At   string `json:"at"`  // the event that sets it off
	Hop  int    `json:"hop"` // the index of the release that the hop goes to
	// Failures covers all three classes, over all streams. A ratio is of the requests sent in the hop.
	Failures Allowance     `json:"failures"`
	Recovery time.Duration `json:"recoveryNs"`
}

// FaultState is how far a fault has come.
type FaultState string

// The states of a fault.
const (
	FaultConfirmed   FaultState = "confirmed"   // stamped just before it could take effect
	FaultUnconfirmed FaultState = "unconfirmed" // it was tried, and not seen to take effect
	FaultSpread      FaultState = "spread"      // it hit more pods
	FaultLifted      FaultState = "lifted"      // stamped as its undoing began
	FaultUndone      FaultState = "undone"      // what it broke was seen to work again
)

// Fault is a change in the state of one of the run's faults.
type Fault struct {
	Index    int        `json:"index"` // into Run.Faults
	State    FaultState `json:"state"`
	Victim   string     `json:"victim,omitempty"` // such as Pod/web-0
	Node     string     `json:"node,omitempty"`   // set if it hit a whole node
	Pods     []string   `json:"pods,omitempty"`   // UIDs
	Evidence string     `json:"evidence,omitempty"`
}

// HelmError is a failure of Helm from which the run tried to recover, or the failure of that recovery.
type HelmError struct {
	Fault int `json:"fault"` // into Run.Faults
	// Explained is true if the fault caused it. Otherwise it ended the recovery from that fault.
	Explained bool   `json:"explained,omitempty"`
	Message   string `json:"message"`
}

// FaultResult is what became of one fault of the plan.
type FaultResult struct {
	Kind      string `json:"kind"`
	Confirmed bool   `json:"confirmed"`
	At        string `json:"at"`
	Victim    string `json:"victim,omitempty"`
	// Evidence says how it was confirmed, or why it was not.
	Evidence string  `json:"evidence"`
	Start    float64 `json:"start"`
	End      float64 `json:"end"`
	Failures int64   `json:"failures"`
	// RecoverySeconds runs from End until its failures had stopped and its pods were Ready or gone.
	// It is absent if that never came.
	RecoverySeconds *float64 `json:"recoverySeconds,omitempty"`
	Breaches        []string `json:"breaches"`
	// OverFailures and OverRecovery say which of its budgets the fault broke.
	OverFailures bool `json:"overFailures,omitempty"`
	OverRecovery bool `json:"overRecovery,omitempty"`
	// HelmError is how the fault made Helm fail, and RetryError how Helm failed again once it was lifted.
	HelmError  string `json:"helmError,omitempty"`
	RetryError string `json:"retryError,omitempty"`
}
