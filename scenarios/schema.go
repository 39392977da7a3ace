// Package scenarios reads what a user asks for, and turns it into a plan. It needs no cluster.
package scenarios

import (
	"time"

	"github.com/midflight-dev/midflight/internal/helmvalues"
)

// Values are Helm values.
type Values = map[string]any

// Leg is one path through a scenario, with the scenario's options, the leg's own settings and the flags applied.
type Leg struct {
	// Scenario and Name identify the leg. A scenario with no legs has one, with an empty Name.
	Scenario string `yaml:"name"`
	Name     string `yaml:"-"`
	// Gate is false for a leg that is only measured.
	Gate bool              `yaml:"gate"`
	Vars map[string]string `yaml:"vars"`

	Release   string `yaml:"release"`   // default: the chart's name
	Namespace string `yaml:"namespace"` // default: a new one for each run
	// Charts is where a bare version, such as N-1, is looked up.
	Charts     string `yaml:"charts"`
	VersionsBy string `yaml:"versionsBy"`
	From       Stop   `yaml:"from"`
	To         Stop   `yaml:"to"`
	// Settings apply to every release, before its own.
	Settings `yaml:",inline"`
	Helm     Helm `yaml:"helm"`
	// Components are installed before the main release. Order names those that are upgraded, the main one included.
	Components []Component `yaml:"components"`
	Order      []string    `yaml:"order"`
	// Path is the moves from the old release, by default an upgrade to the candidate and then its restart.
	Path []Hop `yaml:"path"`
	// Faults are those of the first hop. Loading moves them there.
	Faults []Fault `yaml:"faults"`

	Cluster Cluster `yaml:"cluster"`
	Agents  Agents  `yaml:"agents"`
	// Via is what the load dials: the Service, or the chart's Ingress or HTTPRoute to it.
	Via string `yaml:"via"`
	// Watch names more namespaces that must converge.
	Watch []string `yaml:"watch"`

	// Targets each get a keep-alive and a fresh stream. Loading moves them into Streams.
	Targets     []Target `yaml:"targets"`
	Streams     []Stream `yaml:"streams"`
	Probes      []Probe  `yaml:"probes"`
	Attribution []Rule   `yaml:"attribution"`
	// Rate and Budget are those of every stream that has none of its own.
	Rate    float64  `yaml:"rate"`
	Budget  Budget   `yaml:"budget"`
	Checks  Checks   `yaml:"checks"`
	Metrics []Metric `yaml:"metrics"`
	Timing  Timing   `yaml:"timing"`
	Lint    Lint     `yaml:"lint"`
	State   State    `yaml:"state"`
	// Profile changes the defaults, and OnBreach says what happens once the budget is lost.
	Profile  string `yaml:"profile"`
	OnBreach string `yaml:"onBreach"`

	dir       string // relative paths start here
	overrides []Layer
	// unread are overrides whose files wait until the Helm is known.
	unread       []override
	fromEnv      []string
	surprises    []helmvalues.Surprise // in the scenario's inline values
	thereAndBack bool
	// restartsAfter is true if Path is the default one, which a restart follows.
	restartsAfter bool
	// promoted indexes the component that is the main release, or is -1.
	promoted int
	// hasTwoMains is true if the leg then also has settings for a main release of its own.
	hasTwoMains bool
	noLoad      bool
	source      source
	written     written
}

// Stop is one release on a leg's path. A plain string stands for its Chart.
type Stop struct {
	Chart string `yaml:"chart"`
	// Version names a release that has no chart.
	Version  string `yaml:"version"`
	Settings `yaml:",inline"`

	dir string
}

// Settings go with a release.
type Settings struct {
	ValuesFiles []string `yaml:"valuesFiles"`
	Values      Values   `yaml:"values"`
	Set         []string `yaml:"set"`
	Images      []Image  `yaml:"images"`
	// Deploy is a command that installs or upgrades the release, in place of Helm.
	Deploy []string `yaml:"deploy"`
	// Before and After run around the release's install or upgrade.
	Before []Action `yaml:"before"`
	After  []Action `yaml:"after"`

	files []Layer
}

// Layer is one source of Helm values. Later layers win.
type Layer struct {
	Values Values
	Set    []string
	// These are Helm's other flags of the --set family.
	SetString, SetJSON, SetFile, SetLiteral []string

	file      string // empty unless the values are a file's
	surprises []helmvalues.Surprise
}

// Image is one to load into the cluster: from the engine or a tar, or built from a Go main package.
// A plain string stands for its Name.
type Image struct {
	Name string            `yaml:"name"`
	Go   string            `yaml:"go"`
	Env  map[string]string `yaml:"env"`
}

// Action is something done to the cluster besides Helm. It has exactly one of Apply, Patch and Run.
type Action struct {
	Name  string   `yaml:"name"`
	Apply string   `yaml:"apply"`
	Patch *Patch   `yaml:"patch"`
	Run   []string `yaml:"run"`
	// Namespace is that of objects that name none. The default is the release's.
	Namespace string `yaml:"namespace"`
}

// Patch changes one object.
type Patch struct {
	Object string   `yaml:"object"` // such as deployment/router
	Type   string   `yaml:"type"`
	With   Document `yaml:"with"`
}

// Document is any YAML, held as JSON.
type Document string

// Rule attributes a failed response to the platform. Every condition that is set must hold.
type Rule struct {
	Header string   `yaml:"header"`
	Value  Text     `yaml:"value"`
	Status []Status `yaml:"status"`
	Body   Text     `yaml:"body"`
	// Component defaults to the header's value.
	Component   string `yaml:"component"`
	Reason      string `yaml:"reason"`
	ReasonField string `yaml:"reasonField"`
}

// Checks are what must hold besides the budgets.
type Checks struct {
	// Gate is whose failures fail the run: all, or only the candidate's.
	Gate string `yaml:"gate"`
	// AllowNoOp lets the restart be the test if the upgrade replaces no pod.
	AllowNoOp bool `yaml:"allowNoOp"`
	// Commands run after each hop has converged, and fail the run if they fail.
	Commands   []Action   `yaml:"commands"`
	Survivors  []Survivor `yaml:"survivors"`
	Restarts   int        `yaml:"restarts"`
	MinExposed int        `yaml:"minExposed"`
	// Flaps is how often pods may stop being Ready in the soak.
	Flaps int `yaml:"flaps"`
	// Window is the stretch of the soak that a budget's ratio is held to.
	Window time.Duration `yaml:"window"`
	// MaxSlowdown bounds the ratio of the soak's p50 and p99 to the baseline's.
	MaxSlowdown float64 `yaml:"maxSlowdown"`
}

// Survivor chooses pods that must come through in place.
type Survivor struct {
	Name      string            `yaml:"name"`
	Namespace string            `yaml:"namespace"`
	Labels    map[string]string `yaml:"labels"`
}

// Metric reports a figure under the project's own name.
type Metric struct {
	Name     string   `yaml:"name"`
	Streams  []string `yaml:"streams"`
	Class    string   `yaml:"class"`
	Survivor string   `yaml:"survivor"`
}

// Timing is how long the parts of a run last.
type Timing struct {
	Baseline time.Duration `yaml:"baseline"`
	// Settle is how long the cluster must stay converged.
	Settle time.Duration `yaml:"settle"`
	Soak   time.Duration `yaml:"soak"`
	// Timeout bounds each step.
	Timeout time.Duration `yaml:"timeout"`
	// StuckAfter is how long a rollout may stand still behind a blocked pod before it counts as stuck.
	StuckAfter time.Duration `yaml:"stuckAfter"`
}
