package results

// Breach says that the run was found to have failed while it was still going, and acted on that.
type Breach struct {
	Reason string `json:"reason"`
}

// Memory is the resident memory of one container, as its kubelet measured it.
type Memory struct {
	Pod       string `json:"pod"` // its UID
	Container string `json:"container"`
	Bytes     int64  `json:"bytes"`
}

// The kinds of probe: a stream whose every sample is a piece of new work.
const (
	APIWrite          = "api-write"
	ColdWork          = "cold-work"
	AcknowledgedWrite = "acknowledged-write"
)

// SoakResult says how long a run watched after the rollout.
type SoakResult struct {
	PlannedSeconds float64 `json:"plannedSeconds"`
	WatchedSeconds float64 `json:"watchedSeconds"`
}

// RollbackResult is what an automatic rollback achieved.
type RollbackResult struct {
	Reason string  `json:"reason"`
	Start  float64 `json:"start"`
	// DetectSeconds runs from the first sign of trouble until the breach was found.
	DetectSeconds float64 `json:"detectSeconds"`
	// RecoverSeconds runs from then until the old release had converged and no request failed.
	// It is absent if that never came.
	RecoverSeconds *float64 `json:"recoverSeconds,omitempty"`
	// RequestsLost counts every failure since the hop that was undone began.
	RequestsLost int64 `json:"requestsLost"`
}

// Slowdown is one percentile of a stream's ok requests, in the baseline and in the soak.
type Slowdown struct {
	Percentile int     `json:"percentile"`
	BeforeMs   float64 `json:"beforeMs"`
	AfterMs    float64 `json:"afterMs"`
}
