package scenarios

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/midflight-dev/midflight/internal/faults/catalogue"
)

// ByCommand reports whether commands deploy the release, in place of Helm.
func (l *Leg) ByCommand() bool {
	hasCommand := func(hop Hop) bool { return len(hop.Deploy) > 0 }
	return len(l.Deploy)+len(l.From.Deploy)+len(l.To.Deploy) > 0 || slices.ContainsFunc(l.Path, hasCommand)
}

// HasChart is false for a release that commands deploy from files of their own.
func (l *Leg) HasChart() bool { return l.To.Chart != "" || !l.ByCommand() }

// completeCommands takes away the default old chart where there is no candidate to count from.
func (l *Leg) completeCommands() {
	if _, isGiven := l.source.lines["from.chart"]; !isGiven && !l.HasChart() {
		l.From.Chart = ""
	}
}

// command is that of the last settings which give one.
func (s stop) command() (command []string, path string) {
	for _, settings := range s.values {
		if len(settings.Deploy) > 0 {
			command, path = settings.Deploy, settings.prefix+"deploy"
		}
	}
	return command, path
}

// Unrendered describes each stop of a leg that has no chart.
func (l *Leg) Unrendered() (described []Chart) {
	for _, ref := range l.Refs() {
		version := cmp.Or(l.To.Version, "new")
		if ref.Path == "from.chart" {
			version = cmp.Or(l.From.Version, "old")
		}
		described = append(described, Chart{Name: cmp.Or(l.Release, releaseName(l.Scenario), "app"), Version: version})
	}
	return described
}

// releases checks what says how the leg's own release is deployed.
func (c *checker) releases() {
	l := c.leg
	c.require(l.To.Chart != "" || l.ByCommand(), "to", "no candidate chart: give --to, or to: in a scenario")
	for _, end := range []struct {
		path string
		Stop
	}{{"from", l.From}, {"to", l.To}} {
		c.require(end.Version == "" || !l.HasChart(), end.path+".version",
			"version names a release that deploy brings with no chart; for a chart, write CHART@VERSION")
		c.require(end.Version == "" || versionLabel.MatchString(end.Version), end.path+".version",
			"a version takes up to 63 letters, digits, dots, dashes, underscores and plus signs")
	}
	for i, hop := range l.Path {
		interrupts := slices.ContainsFunc(hop.Faults, func(f Fault) bool { return f.Kind == catalogue.InterruptHelm })
		c.require(!interrupts || (!l.ByCommand() && l.Helm.Binary() == ""), fmt.Sprintf("path[%d].faults", i),
			"%s needs --helm 3 or --helm 4, and a program of your own deploys this release", catalogue.InterruptHelm)
	}
	if c.err != nil || !l.ByCommand() {
		return
	}
	c.commandsOfStops()
	if !l.HasChart() {
		c.withoutChart()
	}
}

func (c *checker) commandsOfStops() {
	l := c.leg
	for i, hop := range l.Path {
		path := fmt.Sprintf("path[%d]", i)
		c.require(len(hop.Deploy) == 0 || (hop.Do == doUpgrade && hop.Chart != ""), path+".deploy",
			"a hop takes deploy only beside a chart of its own")
		// Such a path has no stops, and another check says why.
		if hop.Do == doRollback && i == 0 {
			return
		}
	}
	for _, stop := range l.stops() {
		command, path := stop.command()
		side := strings.TrimSuffix(stop.ref.Path, ".chart")
		c.require(len(command) > 0, side, "one release is deployed by a command, so %s needs deploy too", side)
		c.require(len(command) != 1 || !strings.ContainsAny(command[0], " \n"), path,
			"deploy takes a list, such as [kubectl, apply, -k, DIR]; for a shell, write [sh, -c, 'COMMAND']")
	}
}

func (c *checker) withoutChart() {
	const noChart = "a command deploys this release with no chart"
	l := c.leg
	c.require(l.From.Chart == "", "from", "%s, so from takes none either; name its version as from.version", noChart)
	for i, hop := range l.Path {
		c.require(hop.Chart == "", fmt.Sprintf("path[%d].chart", i), "%s, so a hop takes none either", noChart)
	}
	hasValues := func(layer Layer) bool { return !layer.isEmpty() }
	c.require(!slices.ContainsFunc(l.layers(), hasValues), "values",
		"%s, so nothing would read Helm values; use vars, or name the chart in to", noChart)
	c.require(len(l.State.Gated) == 0, "state.gated", "%s, so it has no values to gate a field", noChart)
}

func (l Layer) isEmpty() bool {
	return len(l.Values)+len(slices.Concat(l.Set, l.SetString, l.SetJSON, l.SetFile, l.SetLiteral)) == 0
}
