package results

// Verdict is the outcome of a run. Its zero value is not a pass.
type Verdict string

// The verdicts.
const (
	Pass         Verdict = "pass"
	Fail         Verdict = "fail"
	Inconclusive Verdict = "inconclusive"
)

// Cause is what most likely made a request fail. It is inferred, and never changes a class.
type Cause string

// These two causes lay nothing to the chart. docs/causes.md lists the others.
const (
	InjectedFault Cause = "injected-fault"
	Unknown       Cause = "unknown"
)

// ChartCauses are the causes that a budget can name.
var ChartCauses = []Cause{
	"backend-disrupted", "blackholed-connection", "capacity-collapse", "credential-rotated",
	"exit-before-deregistration", "in-flight-cut", "keep-alive-not-drained", "late-crash", "new-version-broken",
	"migration-not-finished", "no-endpoints", "ready-too-early", "selected-pod-not-serving", "service-changed",
	"session-lost", "sidecar-exited-first", "version-skew",
}

// Origin says whose a failure is.
type Origin string

// The origins.
const (
	// OriginInherited is the old release's, and no candidate could have prevented it.
	OriginInherited Origin = "inherited"
	OriginCandidate Origin = "candidate"
	OriginFault     Origin = "fault"
)

// Result is the judgement of a run, as result.json holds it. Times are seconds on the run's clock.
type Result struct {
	FormatVersion int     `json:"formatVersion"`
	Verdict       Verdict `json:"verdict"`
	// Reasons says why the verdict is not a pass, the deciding ones first.
	Reasons  []string `json:"reasons"`
	Scenario string   `json:"scenario"`
	Leg      string   `json:"leg,omitempty"`
	// Gates is false for a leg that is only measured.
	Gates bool `json:"gates"`
	// Gate says whose failures count.
	Gate        Gate         `json:"gate"`
	Releases    []Release    `json:"releases"`
	Deployers   []Deployer   `json:"deployers,omitempty"`
	Differences []Difference `json:"differences,omitempty"`
	Alterations []string     `json:"alterations"`
	Cluster     *Cluster     `json:"cluster,omitempty"`
	Images      []Image      `json:"images"`
	Access      []Access     `json:"access"`
	// UpgradeAt is when the first roll began. Reports count from it.
	UpgradeAt float64 `json:"upgradeAt"`
	// DisruptionSeconds is the time for which at least one stream was failing.
	DisruptionSeconds float64            `json:"disruptionSeconds"`
	Streams           []StreamResult     `json:"streams"`
	Incidents         []Incident         `json:"incidents"`
	Findings          []Finding          `json:"findings"`
	NotTested         []NotTested        `json:"notTested"`
	Faults            []FaultResult      `json:"faults"`
	Metrics           map[string]float64 `json:"metrics"`
	Soak              *SoakResult        `json:"soak,omitempty"`
	Rollback          *RollbackResult    `json:"rollback,omitempty"`
	Agents            []AgentResult      `json:"agents,omitempty"`
}

// Ledger accounts for requests: Scheduled is the sum of the other five.
type Ledger struct {
	Scheduled    int64 `json:"scheduled"`
	OK           int64 `json:"ok"`
	Transport    int64 `json:"transport"`
	Platform     int64 `json:"platform"`
	Unattributed int64 `json:"unattributed"`
	Unsent       int64 `json:"unsent"`
}

// Add counts n requests of a class.
func (l *Ledger) Add(class Class, n int64) {
	l.Scheduled += n
	*l.column(class) += n
}

// Of returns the count of one class.
func (l Ledger) Of(class Class) int64 { return *l.column(class) }

// Failed is the count of the three classes that are laid to the chart.
func (l Ledger) Failed() int64 { return l.Transport + l.Platform + l.Unattributed }

// Sent is the count of requests that went out.
func (l Ledger) Sent() int64 { return l.Scheduled - l.Unsent }

func (l *Ledger) column(class Class) *int64 {
	switch class {
	case OK:
		return &l.OK
	case Transport:
		return &l.Transport
	case Platform:
		return &l.Platform
	case Unattributed:
		return &l.Unattributed
	default:
		return &l.Unsent
	}
}

// StreamResult is one stream over the whole run.
type StreamResult struct {
	Name string `json:"name"`
	Ledger
	// Breaches names each budget that the stream broke.
	Breaches []string `json:"breaches"`
	// Stalls counts requests after the baseline that took longer than the budget's threshold.
	Stalls int64 `json:"stalls"`
	// StallCauses counts the stalls that ended well by what they met, commonest first.
	StallCauses []Symptom `json:"stallCauses,omitempty"`
	// DisruptionSeconds adds up the spans in which the stream's failures came less than a second apart.
	DisruptionSeconds float64 `json:"disruptionSeconds"`
	// LowestReady is the least number of ready pods behind the Service after the baseline.
	LowestReady *int          `json:"lowestReady,omitempty"`
	Exposure    Exposure      `json:"exposure"`
	Phases      []PhaseResult `json:"phases"`
	// ClosedPolitely counts the ok WebSockets that the server closed.
	ClosedPolitely int64 `json:"closedPolitely,omitempty"`
	// Slowdowns are the percentiles that had samples enough to compare.
	Slowdowns []Slowdown `json:"slowdowns,omitempty"`
	// Probe is its kind, if it is one, and LongestGapSeconds the longest time in which none of its attempts ended well.
	Probe             string  `json:"probe,omitempty"`
	LongestGapSeconds float64 `json:"longestGapSeconds,omitempty"`
}

// Exposure says what a zero is worth: how much of the stream met pods being replaced.
type Exposure struct {
	Requests    int64 `json:"requests"`
	Connections int64 `json:"connections"`
	// LongestGapMs is the longest time in a roll with no request going out. A shorter outage can go unseen.
	LongestGapMs float64 `json:"longestGapMs"`
}

// PhaseResult is one stream in one phase. Latency covers every request sent, from the time it was due.
type PhaseResult struct {
	Name string `json:"name"`
	// Hop is the index of the release that the run was moving to, or had reached.
	Hop int `json:"hop,omitempty"`
	Ledger
	P50Ms float64 `json:"p50Ms"`
	P99Ms float64 `json:"p99Ms"`
	MaxMs float64 `json:"maxMs"`
}

// How an incident's requests were tied to a pod, strongest first.
const (
	ByConntrack = "conntrack"
	ByHeader    = "identity-header"
	ByTiming    = "timing"
)

// Incident is failures close in time that share a stream, class, cause, origin and pod.
type Incident struct {
	Stream string  `json:"stream"`
	Class  Class   `json:"class"`
	Cause  Cause   `json:"cause"`
	Origin Origin  `json:"origin"`
	Count  int64   `json:"count"`
	Phase  string  `json:"phase"`
	Start  float64 `json:"start"`
	End    float64 `json:"end"`
	// Symptoms counts what the client saw, such as "refused" or "503", commonest first.
	Symptoms []Symptom `json:"symptoms"`
	// Pod is the one at fault, which may be behind the one that answered. It is empty if there is none to name.
	Pod    string `json:"pod"`
	PodUID string `json:"podUID,omitempty"`
	Link   string `json:"link,omitempty"`
	// Release is the version of the release at fault. It is empty if the fault lies in a pod that is not the chart's.
	Release  string   `json:"release,omitempty"`
	Evidence []string `json:"evidence"`
	// Fix is the text of the first of Fixes.
	Fix   string `json:"fix,omitempty"`
	Fixes []Fix  `json:"fixes,omitempty"`
	// FixedIn is the candidate's version, if its own pods were seen to leave well. There is then no Fix.
	FixedIn    string   `json:"fixedIn,omitempty"`
	RequestIDs []string `json:"requestIDs"` // the first few; the samples have all
	Logs       []string `json:"logs"`       // paths within the run directory
}

// Symptom is one way in which an incident's requests failed.
type Symptom struct {
	Name  string `json:"name"`
	Count int64  `json:"count"`
}
