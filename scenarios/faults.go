package scenarios

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"
)

// Fault is something to break at a moment of the rollout. A plain string stands for KIND@EVENT.
type Fault struct {
	Kind  string        `yaml:"kind"`
	At    string        `yaml:"at"`
	Delay time.Duration `yaml:"delay"`
	// For is how long a fault that must be undone stays in force.
	For    time.Duration `yaml:"for"`
	Victim Victim        `yaml:"victim"`
	// Loss is the percentage that packet-loss drops.
	Loss int `yaml:"loss"`
	// Recover is what follows interrupt-helm: retry or rollback.
	Recover string      `yaml:"recover"`
	Budget  FaultBudget `yaml:"budget"`
}

func (Fault) shortField() string { return "kind" }

// Victim chooses among the Ready pods. With no Labels, they are those of the workloads behind the first target.
type Victim struct {
	Namespace string            `yaml:"namespace"`
	Labels    map[string]string `yaml:"labels"`
	// Release is old or new.
	Release string `yaml:"release"`
}

// FaultBudget is what a fault may cost.
type FaultBudget struct {
	// Failures covers all three classes, over all streams.
	Failures *Allowance `yaml:"failures"`
	// Recovery bounds the time from the fault's end until all is well again.
	Recovery time.Duration `yaml:"recovery"`
}

// The events of a rollout that can set off a fault.
const (
	UpgradeStarted    = "upgrade-started"
	HookRunning       = "hook-running"
	NewPodReady       = "new-pod-ready"
	OldPodTerminating = "old-pod-terminating"
	HalfRolled        = "half-rolled"
	HelmReturned      = "helm-returned"
)

// InterruptHelm is the one kind of fault that is done to Helm, and not to the cluster.
const InterruptHelm = "interrupt-helm"

var faultEvents = []string{UpgradeStarted, HookRunning, NewPodReady, OldPodTerminating, HalfRolled, HelmReturned}

type faultKind struct {
	lasts bool
	// graceful kinds are routine in a cluster, so a sound chart loses nothing to them.
	graceful bool
	// nodes counts the control plane, which runs no workloads once there are workers.
	nodes int
}

var faultKinds = map[string]faultKind{
	"kill-pod":         {},
	"delete-pod":       {graceful: true},
	"freeze-pod":       {lasts: true},
	"blackhole-pod":    {lasts: true},
	"packet-loss":      {lasts: true},
	"drain-node":       {lasts: true, graceful: true, nodes: 3},
	"stop-node":        {lasts: true, nodes: 3},
	"partition-node":   {lasts: true, nodes: 3},
	"stall-kube-proxy": {lasts: true},
	"dns-outage":       {lasts: true},
	"apiserver-outage": {lasts: true},
	InterruptHelm:      {graceful: true},
}

const (
	defaultFaultLength = 5 * time.Second
	defaultRecovery    = time.Minute
)

func (f *Fault) complete() {
	if kind, event, short := strings.Cut(f.Kind, "@"); short && f.At == "" {
		f.Kind, f.At = kind, event
	}
	kind := faultKinds[f.Kind]
	if kind.lasts {
		f.For = cmp.Or(f.For, defaultFaultLength)
	}
	if f.Kind == InterruptHelm {
		f.Recover = cmp.Or(f.Recover, "retry")
	}
	if f.Budget.Failures == nil {
		if f.Budget.Failures = (&Allowance{Ratio: 1}); kind.graceful {
			f.Budget.Failures = &Allowance{}
		}
	}
	f.Budget.Recovery = cmp.Or(f.Budget.Recovery, defaultRecovery)
}

func (f Fault) String() string {
	text := f.Kind + "@" + f.At
	if f.Delay > 0 {
		text += "+" + f.Delay.String()
	}
	if f.For > 0 {
		text += " for " + f.For.String()
	}
	return text
}

func (c *checker) fault(path string, fault Fault, hop int) {
	c.oneOfAt(path, "a fault's kind", fault.Kind, slices.Collect(maps.Keys(faultKinds))...)
	c.require(fault.At != "", path, "a fault needs an event: write %s@%s, or another of %s", fault.Kind, NewPodReady, strings.Join(faultEvents, ", "))
	c.oneOfAt(path, "a fault's event", fault.At, faultEvents...)
	kind, do := faultKinds[fault.Kind], c.leg.Path[hop].Do
	c.require(kind.lasts || fault.For == 0, path+".for", "%s is over at once, so it takes no for", fault.Kind)
	c.require(fault.Loss <= 100 && (fault.Loss == 0 || fault.Kind == "packet-loss"), path+".loss", "loss is a percentage, for packet-loss only")
	c.require(c.leg.Cluster.Nodes >= kind.nodes, path, "%s needs a worker node and one to spare; set cluster.nodes to %d", fault.Kind, kind.nodes)
	c.namespace(path+".victim.namespace", fault.Victim.Namespace)
	c.oneOfAt(path+".victim.release", "a victim's release", cmp.Or(fault.Victim.Release, "old"), "old", "new")
	c.require(do != doRestart || (fault.At != HookRunning && fault.At != HelmReturned), path, "Helm has no part in a restart, so %s never comes", fault.At)
	if fault.Kind != InterruptHelm {
		c.require(fault.Recover == "", path+".recover", "recover is for %s only", InterruptHelm)
		return
	}
	c.oneOfAt(path+".recover", "recover", fault.Recover, "retry", doRollback)
	c.require(do == doUpgrade || do == doConfigure, path, "%s interrupts an upgrade, and this hop is a %s", InterruptHelm, do)
	c.require(fault.At != HelmReturned, path, "once Helm has returned there is nothing to interrupt")
	c.require(c.leg.Path[hop].Hold == nil, path, "%s cannot share a hop with a hold", InterruptHelm)
	c.require(fault.Recover != doRollback || hop == len(c.leg.Path)-1, path+".recover", "a hop that ends in a rollback must be the last")
	interruptions := slices.DeleteFunc(slices.Clone(c.leg.Path[hop].Faults), func(other Fault) bool { return other.Kind != InterruptHelm })
	c.require(len(interruptions) == 1, path, "a hop can have one %s", InterruptHelm)
}

// completeNodes gives a leg that names no number of nodes as many as its faults need.
func (l *Leg) completeNodes() {
	if _, chosen := l.source.lines["cluster.nodes"]; chosen {
		return
	}
	for _, hop := range l.Path {
		for _, fault := range hop.Faults {
			l.Cluster.Nodes = max(l.Cluster.Nodes, faultKinds[fault.Kind].nodes)
		}
	}
}

func faultsTitle(faults []Fault) string {
	if len(faults) == 0 {
		return ""
	}
	var names []string
	for _, fault := range faults {
		names = append(names, fault.String())
	}
	return fmt.Sprintf(", with %s", strings.Join(names, " and "))
}
