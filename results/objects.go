package results

import (
	"cmp"
	"strings"
	"time"
)

// Pod is the state of a pod, recorded whenever one of these fields changes.
type Pod struct {
	UID       string            `json:"uid"`
	Namespace string            `json:"namespace"`
	Name      string            `json:"name"`
	Labels    map[string]string `json:"labels,omitempty"`
	// Owner is the workload, such as Deployment/web. It is empty for a bare pod.
	Owner string `json:"owner,omitempty"`
	// Revision tells the owner's pod templates apart.
	Revision string `json:"revision,omitempty"`
	Node     string `json:"node,omitempty"`
	IP       string `json:"ip,omitempty"`
	// Batch marks a pod that is meant to end, such as a Job's or a hook's.
	Batch       bool          `json:"batch,omitempty"`
	Ready       bool          `json:"ready,omitempty"`
	Terminating bool          `json:"terminating,omitempty"`
	Finished    bool          `json:"finished,omitempty"`
	Gone        bool          `json:"gone,omitempty"`
	Grace       time.Duration `json:"graceNs"`
	// GraceCut is true if it was deleted, while it still ran, with less grace than its spec asks for.
	GraceCut bool `json:"graceCut,omitempty"`
	// Unschedulable is the scheduler's reason.
	Unschedulable string `json:"unschedulable,omitempty"`
	// Reads lists the Secrets and ConfigMaps that are fixed when a container starts (variables and subPath mounts),
	// as Kind/name, or Kind/name/key for a single key.
	Reads []string `json:"reads,omitempty"`
	// Mounts lists those that the kubelet refreshes in place.
	Mounts     []string    `json:"mounts,omitempty"`
	Containers []Container `json:"containers"`
}

// Group is the pod's workload as namespace/Kind/name. A bare pod is its own.
func (p *Pod) Group() string { return p.Namespace + "/" + cmp.Or(p.Owner, "Pod/"+p.Name) }

// HasLabels reports whether the pod has all of these.
func (p *Pod) HasLabels(labels map[string]string) bool {
	for key, want := range labels {
		if value, set := p.Labels[key]; !set || value != want {
			return false
		}
	}
	return true
}

// Container is the state of one container of a Pod.
type Container struct {
	Name    string `json:"name"`
	Image   string `json:"image"`
	ImageID string `json:"imageID,omitempty"`
	Init    bool   `json:"init,omitempty"` // runs to its end before the others start
	// Native marks a sidecar that is among the init containers.
	Native  bool `json:"native,omitempty"`
	PreStop bool `json:"preStop,omitempty"`
	// PreStopSleep is the length of its preStop hook, if that is the sleep action.
	PreStopSleep   time.Duration `json:"preStopSleepNs,omitempty"`
	ReadinessProbe bool          `json:"readinessProbe,omitempty"`
	Running        bool          `json:"running,omitempty"`
	Restarts       int           `json:"restarts,omitempty"`
	Waiting        string        `json:"waiting,omitempty"` // the kubelet's reason
	Message        string        `json:"message,omitempty"`
	Exit           *Exit         `json:"exit,omitempty"` // the latest
}

// Exit is how a container ended.
type Exit struct {
	ContainerID string `json:"containerID"`
	Code        int    `json:"code"`
	Reason      string `json:"reason,omitempty"`
	// Finished is the node's time in Unix seconds. A kubelet reports a deleted pod's exits together, after the last.
	Finished int64 `json:"finished,omitempty"`
}

// Workload is the state of a Deployment, StatefulSet or DaemonSet.
type Workload struct {
	UID       string   `json:"uid"`
	Namespace string   `json:"namespace"`
	Name      string   `json:"name"` // with its kind, as in Pod.Owner
	Strategy  string   `json:"strategy,omitempty"`
	Images    []string `json:"images"`
	Desired   int      `json:"desired"`
	Updated   int      `json:"updated"`
	Ready     int      `json:"ready"`
	// MinReady is the workload's minReadySeconds.
	MinReady  time.Duration `json:"minReadyNs,omitempty"`
	Converged bool          `json:"converged,omitempty"`
	Gone      bool          `json:"gone,omitempty"`
	// Stores is true if its pods have a volume that outlasts them.
	Stores bool `json:"stores,omitempty"`
	// HelmRelease is the namespace/name of the release that manages it, if one does.
	HelmRelease string `json:"helmRelease,omitempty"`
}

// Endpoints names the pods behind a Service, over all of its EndpointSlices.
type Endpoints struct {
	Service string   `json:"service"` // namespace/name
	Ready   []string `json:"ready"`
	// Draining pods are terminating but still serving. kube-proxy falls back on them when none is ready.
	Draining []string `json:"draining,omitempty"`
}

// Service is how a Service chooses its pods and their ports, recorded whenever one of these fields changes.
type Service struct {
	Name      string            `json:"name"` // namespace/name
	ClusterIP string            `json:"clusterIP,omitempty"`
	Selector  map[string]string `json:"selector,omitempty"`
	Ports     []ServicePort     `json:"ports,omitempty"`
	// KeepsUnready is its publishNotReadyAddresses, under which routes never drop a pod that is leaving.
	KeepsUnready bool `json:"keepsUnready,omitempty"`
	Gone         bool `json:"gone,omitempty"`
}

// ServicePort is one port of a Service.
type ServicePort struct {
	Name   string `json:"name,omitempty"`
	Port   int    `json:"port"`
	Target string `json:"target"` // a number or a name
}

// Config is the state of a Secret or ConfigMap.
type Config struct {
	Namespace string `json:"namespace"`
	Name      string `json:"name"` // with its kind, as in Pod.Reads
	// Hashes has one for each key. They are keyed with a secret that is not stored, so they show change and nothing else.
	Hashes map[string]string `json:"hashes,omitempty"`
	Gone   bool              `json:"gone,omitempty"`
}

// Warning is a Kubernetes Event of type Warning.
type Warning struct {
	Namespace string `json:"namespace"`
	Object    string `json:"object"` // kind/name
	Reason    string `json:"reason"`
	Message   string `json:"message"`
}

// Severity ranks a Finding.
type Severity string

// The severities. Only an error keeps a run from passing.
const (
	SeverityError   Severity = "error"
	SeverityWarning Severity = "warning"
	SeverityInfo    Severity = "info"
)

// Finding is a defect that need not fail a request.
type Finding struct {
	Check    string   `json:"check"`
	Severity Severity `json:"severity"`
	Object   string   `json:"object"`
	Field    string   `json:"field,omitempty"`
	Message  string   `json:"message"`
	Fix      string   `json:"fix,omitempty"`
	// Origin is set for a finding on how a pod shut down.
	Origin Origin `json:"origin,omitempty"`
	// Waived is the reason for which the scenario accepts it.
	Waived string `json:"waived,omitempty"`
	// Source is "lint" for what was predicted from the manifests, and empty for what a run observed.
	Source string `json:"source,omitempty"`
}

// String is the finding as one of a result's reasons.
func (f Finding) String() string {
	return f.Check + ": " + strings.TrimSpace(f.Object+" "+f.Field) + ": " + f.Message
}

// RolloutStuck is the check of a rollout that did not finish, which the run records and the judge may doubt.
const RolloutStuck = "rollout-stuck"
