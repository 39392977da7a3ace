package results

import "time"

// Event is one thing that the cluster, Helm or the harness did. Exactly one pointer is set.
// Cluster events are stamped on arrival, because Kubernetes' own timestamps count whole seconds.
type Event struct {
	At time.Duration `json:"atNs"`

	Phase     *Phase     `json:"phase,omitempty"`
	Step      *Step      `json:"step,omitempty"`
	Roll      *Roll      `json:"roll,omitempty"`
	Hook      *Hook      `json:"hook,omitempty"`
	Rendered  *Rendered  `json:"rendered,omitempty"`
	HelmError *HelmError `json:"helmError,omitempty"`
	Cluster   *Cluster   `json:"cluster,omitempty"`
	Access    *Access    `json:"access,omitempty"`
	Agent     *Agent     `json:"agent,omitempty"`
	Pod       *Pod       `json:"pod,omitempty"`
	Workload  *Workload  `json:"workload,omitempty"`
	Service   *Service   `json:"service,omitempty"`
	Endpoints *Endpoints `json:"endpoints,omitempty"`
	Config    *Config    `json:"config,omitempty"`
	Warning   *Warning   `json:"warning,omitempty"`
	Link      *Link      `json:"link,omitempty"`
	Pressure  *Pressure  `json:"pressure,omitempty"`
	Gap       *Gap       `json:"gap,omitempty"`
	Fault     *Fault     `json:"fault,omitempty"`
	Finding   *Finding   `json:"finding,omitempty"`
	NotTested *NotTested `json:"notTested,omitempty"`
	Problem   *Problem   `json:"problem,omitempty"`
	Memory    *Memory    `json:"memory,omitempty"`
	Breach    *Breach    `json:"breach,omitempty"`
	LoadEnd   *LoadEnd   `json:"loadEnd,omitempty"`
	End       *End       `json:"end,omitempty"`
}

// The names of phases. A request belongs to the phase in which it was due.
const (
	PhaseBaseline  = "baseline"
	PhaseUpgrade   = "upgrade"
	PhaseSkew      = "skew"
	PhaseSoak      = "soak"
	PhaseRollback  = "rollback"
	PhaseRestart   = "restart"
	PhaseConfigure = "configure"
	PhaseControl   = "control" // the same load with no change, which shows what the machine does by itself
	PhaseLoad      = "load"    // the one phase of a run with no cluster
)

// Phase begins a phase, which lasts until the next one.
type Phase struct {
	Name string `json:"name"`
	// Hop is the index of the release that the run is moving to, or has reached.
	Hop int `json:"hop,omitempty"`
	// Budget replaces every stream's own.
	Budget *Budget `json:"budget,omitempty"`
	Skew   *Skew   `json:"skew,omitempty"`
}

// Skew is what a hold sets out to keep in place. Workloads are named as namespace/Kind/name.
type Skew struct {
	// Mixed have pods of both releases serving, and Old only those of the old one.
	Mixed []string `json:"mixed,omitempty"`
	Old   []string `json:"old,omitempty"`
}

// Step begins or ends a step of the plan.
type Step struct {
	Number int    `json:"number"`
	Kind   string `json:"kind"`
	Title  string `json:"title"`
	Ended  bool   `json:"ended,omitempty"`
	Error  string `json:"error,omitempty"`
}

// Roll marks the first change towards a release, or the moment from which the cluster stayed converged on it.
type Roll struct {
	Release   int  `json:"release"` // index into Run.Releases
	Converged bool `json:"converged,omitempty"`
	// InPlace marks a change of values, which may change only a Secret or ConfigMap.
	InPlace bool `json:"inPlace,omitempty"`
	// Affected marks a restart of only the workloads that the hop before replaced or that a target passes through.
	Affected bool `json:"affected,omitempty"`
	// Automatic marks the rollback that a breach set off. It is in no plan, so its Release is one past the last.
	Automatic bool `json:"automatic,omitempty"`
}

// Hook is one run of a Helm hook. Its event is written once Helm returns.
type Hook struct {
	Name    string        `json:"name"`
	Kind    string        `json:"kind"`
	Events  []string      `json:"events"`
	Outcome string        `json:"outcome"`
	From    time.Duration `json:"fromNs"`
	To      time.Duration `json:"toNs"`
}

// Rendered tells the chart's pods from others. Its event is written as the install begins.
type Rendered struct {
	// HelmRelease is the namespace/name of the release under test.
	HelmRelease string `json:"helmRelease"`
	// Workloads are the objects that make pods in any of the run's releases, as namespace/Kind/name.
	Workloads []string `json:"workloads"`
	// ByCommand is true if a command deploys the release. Every workload that comes from now on is then its own.
	ByCommand bool `json:"byCommand,omitempty"`
}

// Cluster describes where the run took place.
type Cluster struct {
	Name       string `json:"name"`
	Kubernetes string `json:"kubernetes"`
	Nodes      int    `json:"nodes"`
	NodeImage  string `json:"nodeImage,omitempty"`
	Attached   bool   `json:"attached,omitempty"`
	Namespace  string `json:"namespace"`
}

// Pressure is the state of the CPUs over the second before the event. Shares run from 0 to 1.
type Pressure struct {
	Source string  `json:"source"` // "host", or a node's name
	Busy   float64 `json:"busy"`
	// Stalled is the share of time in which some task waited for a CPU, where the kernel reports it.
	Stalled *float64 `json:"stalled,omitempty"`
	// Runnable is the number of runnable tasks for each CPU.
	Runnable float64 `json:"runnable"`
}

// Gap says that a watch was blind from Since until the event.
type Gap struct {
	Watch string        `json:"watch"`
	Since time.Duration `json:"sinceNs"`
	Error string        `json:"error,omitempty"`
}

// Problem is something that kept the harness from doing its job. A run with one cannot pass.
type Problem struct {
	Message string `json:"message"`
}

// NotTested is something that the run left out, stood in for or altered.
type NotTested struct {
	What string `json:"what"`
	Why  string `json:"why"`
}

// LoadEnd gives the pacer's own count for each stream, against which the samples are checked.
type LoadEnd struct {
	Scheduled []int64 `json:"scheduled"`
}

// End is the last event of a run that was not killed.
type End struct{}
