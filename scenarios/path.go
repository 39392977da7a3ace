package scenarios

import (
	"fmt"
	"slices"
	"strings"
	"time"
)

// Hop is one move along a leg's path, under load. A plain string stands for Do.
type Hop struct {
	Do string `yaml:"do"`
	// Chart is what an upgrade goes to, if not the candidate.
	Chart    string `yaml:"chart"`
	Settings `yaml:",inline"`
	Hold     *Hold   `yaml:"hold"`
	Faults   []Fault `yaml:"faults"`
	// Budget replaces every stream's own for this hop.
	Budget *Budget `yaml:"budget"`

	// affected limits a restart to the workloads that the hop before replaced, or that a target passes through.
	affected bool
}

func (Hop) shortField() string { return "do" }

// What a hop can do.
const (
	doUpgrade   = "upgrade"
	doRollback  = "rollback"  // helm rollback, to where the hop before began
	doRestart   = "restart"   // replace every pod with one of the same release
	doConfigure = "configure" // upgrade to the same chart, with more values
)

// Hold stops a roll partway. Workloads are Deployments, as NAME or NAME.NAMESPACE.
type Hold struct {
	For time.Duration `yaml:"for"`
	// Mixed have pods of both releases serving. With neither list, they are those behind the targets.
	Mixed []string `yaml:"mixed"`
	// Old stay on the old release while all others are new.
	Old    []string `yaml:"old"`
	Budget *Budget  `yaml:"budget"`
}

// stop is a release on the path, with all the settings that lead to it.
type stop struct {
	ref Ref
	// hop leads to it from the stop before. It is nil for the first.
	hop  *Hop
	path string // of the hop
	// values are the settings that give its values and images, and actions those whose steps run on the way to it.
	values, actions []placed
}

// placed is Settings with the prefix of its path.
type placed struct {
	*Settings
	prefix string
}

func (l *Leg) stops() []stop {
	every, from, to := placed{&l.Settings, ""}, placed{&l.From.Settings, "from."}, placed{&l.To.Settings, "to."}
	first := []placed{every, from}
	stops := []stop{{ref: l.ref(l.From.Chart, l.From.dir, "from.chart"), values: first, actions: first}}
	for i := range l.Path {
		hop, path := &l.Path[i], fmt.Sprintf("path[%d]", i)
		own := placed{&hop.Settings, path + "."}
		var next stop
		switch {
		case hop.Do == doRollback:
			next = stop{ref: stops[i-1].ref, values: stops[i-1].values, actions: []placed{own}}
		case hop.Do != doUpgrade:
			next = stop{ref: stops[i].ref, values: append(slices.Clip(stops[i].values), own), actions: []placed{own}}
		case hop.Chart != "":
			next = stop{ref: l.ref(hop.Chart, l.dir, path+".chart"), values: []placed{every, own}, actions: []placed{every, own}}
		default:
			next = stop{ref: l.Candidate(), values: []placed{every, to, own}, actions: []placed{every, to, own}}
		}
		next.hop, next.path = hop, path
		stops = append(stops, next)
	}
	if l.restartsAfter {
		last := stops[len(stops)-1]
		stops = append(stops, stop{ref: last.ref, values: last.values, hop: &Hop{Do: doRestart, affected: true}})
	}
	return stops
}

// completePath gives a leg with no path the default one, and moves the leg's own faults to its first hop.
func (l *Leg) completePath() {
	if len(l.Path) == 0 {
		l.Path, l.restartsAfter = []Hop{{}}, !l.thereAndBack
	}
	if l.thereAndBack {
		l.Path = append(l.Path, Hop{Do: doRollback}, Hop{})
	}
	for i, fault := range l.Faults {
		moved := fmt.Sprintf("path[0].faults[%d]", len(l.Path[0].Faults))
		l.source.lines[moved] = l.source.lines[fmt.Sprintf("faults[%d]", i)]
		l.Path[0].Faults = append(l.Path[0].Faults, fault)
	}
	l.Faults = nil
	for i := range l.Path {
		hop := &l.Path[i]
		if hop.Do == "" {
			hop.Do = doUpgrade
		}
		for j := range hop.Faults {
			hop.Faults[j].complete()
			// Such a fault leaves the old release in place, so there is no candidate to restart.
			l.restartsAfter = l.restartsAfter && hop.Faults[j].Recover != doRollback
		}
	}
}

func (c *checker) path() {
	for i, hop := range c.leg.Path {
		path := fmt.Sprintf("path[%d]", i)
		c.oneOf(path+".do", hop.Do, doUpgrade, doRollback, doRestart, doConfigure)
		hasValues := hop.hasValues()
		c.require(hop.Chart == "" || hop.Do == doUpgrade, path+".chart", "only an upgrade takes a chart")
		c.require(hop.Do != doRollback || i > 0, path, "a rollback needs a hop before it")
		c.require(hop.Do != doRollback || i == 0 || c.leg.Path[i-1].Do != doRestart, path,
			"Helm does not know of a restart, so it cannot roll one back")
		c.require(hop.Do != doConfigure || hasValues, path, "configure needs values, set or valuesFiles")
		c.require(!hasValues || hop.Do == doUpgrade || hop.Do == doConfigure, path, "a %s takes no values", hop.Do)
		if hold := hop.Hold; hold != nil {
			c.require(hold.For >= time.Second, path+".hold", "a hold needs for: and a time of 1s or more")
			c.require(hop.Do != doRestart, path+".hold", "a restart has one release, so there is no skew to hold")
			for _, name := range slices.Concat(hold.Mixed, hold.Old) {
				c.require(dnsName.MatchString(name) && strings.Count(name, ".") <= 1, path+".hold",
					"%q is not a Deployment; write NAME or NAME.NAMESPACE", name)
				c.require(!slices.Contains(hold.Mixed, name) || !slices.Contains(hold.Old, name), path+".hold",
					"%s cannot be both mixed and old", name)
			}
		}
		for j, fault := range hop.Faults {
			c.fault(fmt.Sprintf("%s.faults[%d]", path, j), fault, i)
		}
	}
}
