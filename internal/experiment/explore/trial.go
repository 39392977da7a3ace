package explore

import (
	"maps"
	"slices"
	"strings"

	"github.com/midflight-dev/midflight/internal/faults/catalogue"
	"github.com/midflight-dev/midflight/scenarios"
)

// The shapes of a path.
const (
	plain    = "upgrade"
	rollback = "upgrade, rollback"
	restart  = "upgrade, restart"
	skew     = "upgrade with held skew"
)

// Trial is one plan to try.
type Trial struct {
	shape  string
	hold   scenarios.Hold
	Faults []scenarios.Fault
}

// Plain returns the upgrade with no fault and no other hop.
func Plain() Trial { return Trial{shape: plain} }

// Path gives the trial's hops. Its faults are on the last, but Helm is interrupted in the upgrade.
func (t Trial) Path() []scenarios.Hop {
	hops := []scenarios.Hop{{Do: "upgrade"}}
	switch t.shape {
	case rollback:
		hops = append(hops, scenarios.Hop{Do: "rollback"})
	case restart:
		hops = append(hops, scenarios.Hop{Do: "restart"})
	case skew:
		hops[0].Hold = &t.hold
	}
	for _, fault := range t.Faults {
		hop := &hops[len(hops)-1]
		if fault.Kind == catalogue.InterruptHelm {
			hop = &hops[0]
		}
		hop.Faults = append(hop.Faults, fault)
	}
	return hops
}

// String describes the trial. Different trials have different descriptions, so it also serves as a key.
func (t Trial) String() string {
	parts := []string{t.shape}
	if len(t.hold.Mixed) > 0 {
		parts[0] += " (" + strings.Join(t.hold.Mixed, ", ") + " mixed)"
	} else if len(t.hold.Old) > 0 {
		parts[0] += " (" + strings.Join(t.hold.Old, ", ") + " old)"
	}
	for _, fault := range t.Faults {
		parts = append(parts, describeFault(fault))
	}
	return strings.Join(parts, "; ")
}

func describeFault(fault scenarios.Fault) string {
	text := fault.String()
	var labels []string
	for _, name := range slices.Sorted(maps.Keys(fault.Victim.Labels)) {
		labels = append(labels, name+"="+fault.Victim.Labels[name])
	}
	victim := []string{fault.Victim.Release, strings.Join(labels, ","), fault.Victim.Namespace}
	victim = slices.DeleteFunc(victim, func(part string) bool { return part == "" })
	if len(victim) > 0 {
		text += " (" + strings.Join(victim, " ") + ")"
	}
	if fault.Recover != "" {
		text += " then " + fault.Recover
	}
	return text
}
