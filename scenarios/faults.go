package scenarios

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/midflight-dev/midflight/internal/faults/catalogue"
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

var faultEvents = []string{UpgradeStarted, HookRunning, NewPodReady, OldPodTerminating, HalfRolled, HelmReturned}

const (
	defaultFaultLength = 5 * time.Second
	defaultRecovery    = time.Minute
)

func (f *Fault) complete() {
	name, event, isShort := strings.Cut(f.Kind, "@")
	if isShort && f.At == "" {
		f.Kind, f.At = name, event
	}
	kind := catalogue.Of(f.Kind)
	if kind.Lasting {
		f.For = cmp.Or(f.For, defaultFaultLength)
	}
	if f.interruptsHelm() {
		f.Recover = cmp.Or(f.Recover, "retry")
	}
	if f.Budget.Failures == nil {
		f.Budget.Failures = &Allowance{}
		if !kind.Graceful {
			f.Budget.Failures.Ratio = 1
		}
	}
	f.Budget.Recovery = cmp.Or(f.Budget.Recovery, defaultRecovery)
}

func (f Fault) interruptsHelm() bool { return f.Kind == catalogue.InterruptHelm }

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
	c.oneOfAt(path, "a fault's kind", fault.Kind, catalogue.Names()...)
	c.require(fault.At != "", path, "a fault needs an event: write %s@%s, or another of %s",
		fault.Kind, NewPodReady, strings.Join(faultEvents, ", "))
	c.oneOfAt(path, "a fault's event", fault.At, faultEvents...)
	kind := catalogue.Of(fault.Kind)
	c.require(kind.Lasting || fault.For == 0, path+".for", "%s is over at once, so it takes no for", fault.Kind)
	c.require(kind.TakesLoss || fault.Loss == 0, path+".loss", "%s takes no loss; remove it", fault.Kind)
	c.require(fault.Loss <= 100, path+".loss", "loss is a percentage, so it cannot be %d", fault.Loss)
	c.require(kind.Scope != catalogue.Node || c.leg.Cluster.Nodes >= kind.MinNodes(), path,
		"%s needs a worker node and one to spare; set cluster.nodes to %d", fault.Kind, kind.MinNodes())
	c.namespace(path+".victim.namespace", fault.Victim.Namespace)
	c.oneOfAt(path+".victim.release", "a victim's release", cmp.Or(fault.Victim.Release, "old"), "old", "new")
	needsHelm := fault.At == HookRunning || fault.At == HelmReturned
	c.require(c.leg.Path[hop].Do != doRestart || !needsHelm, path,
		"Helm has no part in a restart, so %s never comes", fault.At)
	if fault.interruptsHelm() {
		c.interruption(path, fault, hop)
	} else {
		c.require(fault.Recover == "", path+".recover", "recover is for %s only", catalogue.InterruptHelm)
	}
}

func (c *checker) interruption(path string, fault Fault, index int) {
	hop := c.leg.Path[index]
	c.oneOfAt(path+".recover", "recover", fault.Recover, "retry", doRollback)
	c.require(hop.Do == doUpgrade || hop.Do == doConfigure, path,
		"%s interrupts an upgrade, and this hop is a %s", fault.Kind, hop.Do)
	c.require(fault.At != HelmReturned, path, "once Helm has returned there is nothing to interrupt")
	c.require(hop.Hold == nil, path, "%s cannot share a hop with a hold", fault.Kind)
	c.require(fault.Recover != doRollback || index == len(c.leg.Path)-1, path+".recover",
		"a hop that ends in a rollback must be the last")
	first := slices.IndexFunc(hop.Faults, Fault.interruptsHelm)
	c.require(!slices.ContainsFunc(hop.Faults[first+1:], Fault.interruptsHelm), path, "a hop can have one %s", fault.Kind)
}

// completeNodes gives a leg that names no number of nodes as many as its faults need.
func (l *Leg) completeNodes() {
	if _, chosen := l.source.lines["cluster.nodes"]; chosen {
		return
	}
	for _, hop := range l.Path {
		for _, fault := range hop.Faults {
			l.Cluster.Nodes = max(l.Cluster.Nodes, catalogue.Of(fault.Kind).MinNodes())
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
