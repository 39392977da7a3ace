package scenarios

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
)

// Component is something that is installed beside the main release. A prerequisite gives Chart or Deploy, and is
// never moved. Any other gives To, and is upgraded in each hop that goes to the candidate.
type Component struct {
	// Name is also the name of its release.
	Name      string `yaml:"name"`
	Namespace string `yaml:"namespace"` // default: the main release's
	Chart     string `yaml:"chart"`
	Charts    string `yaml:"charts"`
	From      Stop   `yaml:"from"`
	To        Stop   `yaml:"to"`
	Settings  `yaml:",inline"`
}

const mostComponents = 20

// IsPrerequisite reports whether the component stays as it was installed.
func (c *Component) IsPrerequisite() bool { return c.To.isEmpty() && c.From.isEmpty() }

func (s Stop) isEmpty() bool { return s.Chart == "" && s.Version == "" && len(s.Deploy) == 0 }

// completeComponents makes the last component that is upgraded the main release, if the leg has no other.
func (l *Leg) completeComponents() {
	for i := range l.Components {
		component := &l.Components[i]
		component.From.dir, component.To.dir = l.dir, l.dir
	}
	l.promoted = -1
	if !l.To.isEmpty() || len(l.Deploy) > 0 {
		return
	}
	for i := range l.Components {
		if !l.Components[i].IsPrerequisite() {
			l.promoted = i
		}
	}
	if l.promoted < 0 {
		return
	}
	main := l.Components[l.promoted]
	_, hasFrom := l.source.lines["from"]
	l.hasTwoMains = hasFrom || l.Release != "" || len(l.ValuesFiles)+len(l.Values)+len(l.Set) > 0
	// Only --from can have named the old release, and a flag wins.
	if _, hasFlag := l.source.lines["from.chart"]; hasFlag {
		main.From.Chart, main.From.dir = l.From.Chart, l.From.dir
	}
	main.Images = slices.Concat(l.Images, main.Images)
	main.Before, main.After = slices.Concat(l.Before, main.Before), slices.Concat(main.After, l.After)
	l.become(main, l.promoted)
}

// become gives the leg a component's releases in place of its own, with the lines on which they were written.
func (l *Leg) become(component Component, index int) {
	l.Release, l.Namespace = component.Name, cmp.Or(component.Namespace, l.Namespace)
	l.From, l.To, l.Settings = component.From, component.To, component.Settings
	l.Charts = cmp.Or(component.Charts, l.Charts)
	if component.IsPrerequisite() {
		l.From.Chart, l.To.Chart = component.Chart, component.Chart
	}
	if l.To.Chart != "" {
		l.From.Chart = cmp.Or(l.From.Chart, "N-1")
	}
	place, lines := fmt.Sprintf("components[%d]", index), map[string]int{}
	for path, line := range l.source.lines {
		if key, isOwn := strings.CutPrefix(path, place+"."); isOwn {
			lines[key] = line
		} else if _, isTaken := lines[path]; !isTaken && !isReleaseKey(path) {
			lines[path] = line
		}
	}
	for _, key := range []string{"from", "to", "release"} {
		lines[key] = cmp.Or(lines[key], lines["chart"], l.source.lines[place])
	}
	l.source.lines = lines
}

func isReleaseKey(path string) bool {
	key, _, _ := strings.Cut(strings.ReplaceAll(path, "[", "."), ".")
	return slices.Contains([]string{"from", "to", "values", "valuesFiles", "set", "deploy"}, key)
}

// Others returns the components other than the main release, in the order of their install: prerequisites first.
func (l *Leg) Others() (others []int) {
	for _, prerequisites := range []bool{true, false} {
		for i := range l.Components {
			if i != l.promoted && l.Components[i].IsPrerequisite() == prerequisites {
				others = append(others, i)
			}
		}
	}
	return others
}

// OfComponent returns a leg that has only one of the components, and no load. It has a stop for each of this leg's.
// Where the component stays as it is, the hop is a restart, which no deployer takes part in.
func (l *Leg) OfComponent(index int) *Leg {
	component := l.Components[index]
	own := *l
	own.become(component, index)
	own.Components, own.Order, own.promoted, own.overrides, own.surprises = nil, nil, -1, nil, nil
	own.Streams, own.Probes, own.Metrics, own.Watch, own.Via = nil, nil, nil, nil, ""
	own.State, own.Checks, own.Lint = State{}, Checks{}, Lint{Gate: l.Lint.Gate, Waivers: l.Lint.Waivers}
	own.Lint.LeaderElected = l.Lint.LeaderElected
	own.unread = nil
	own.Path = make([]Hop, len(l.Path))
	for i, hop := range l.Path {
		goesBack := hop.Do == doRollback && i > 0 && own.Path[i-1].Do != doRestart
		own.Path[i].Do = doRestart
		if !component.IsPrerequisite() && (hop.goesToCandidate() || goesBack) {
			own.Path[i].Do = hop.Do
		}
	}
	return &own
}

func (h Hop) goesToCandidate() bool { return h.Do == doUpgrade && h.Chart == "" }

// UpgradeOrder names the components that are upgraded, in order. The main release has the name that is given.
func (l *Leg) UpgradeOrder(main string) ([]string, error) {
	var names []string
	for _, i := range l.Others() {
		if l.Components[i].Name == main {
			return nil, l.Errorf(fmt.Sprintf("components[%d]", i), "%s is also the name of the main release", main)
		}
		if !l.Components[i].IsPrerequisite() {
			names = append(names, l.Components[i].Name)
		}
	}
	names = append(names, main)
	if len(l.Order) == 0 {
		return names, nil
	}
	if !slices.Equal(slices.Sorted(slices.Values(l.Order)), slices.Sorted(slices.Values(names))) {
		return nil, l.Errorf("order", "order must name each component that is upgraded, once: %s", strings.Join(names, ", "))
	}
	return l.Order, nil
}

// PinComponent gives a component the chart versions that a run had at its stops.
func (l *Leg) PinComponent(name string, versions []string) {
	index := slices.IndexFunc(l.Components, func(c Component) bool { return c.Name == name })
	if index < 0 || index == l.promoted {
		return
	}
	component, own := &l.Components[index], l.OfComponent(index)
	own.pin(versions)
	if component.IsPrerequisite() {
		component.Chart = own.From.Chart
		return
	}
	component.From.Chart, component.To.Chart = own.From.Chart, own.To.Chart
}

func (c *checker) components() {
	l := c.leg
	c.require(len(l.Components) <= mostComponents, "components", "a leg can have %d components at most", mostComponents)
	c.require(!l.hasTwoMains, "components", "with no to: of its own, the scenario cannot have from, release or values "+
		"either; move them into a component")
	c.require(len(l.Order) == 0 || len(l.Components) > 0, "order", "order needs components to put in order")
	named := map[string]bool{}
	for i := 0; i < len(l.Components) && c.err == nil; i++ {
		component, path := &l.Components[i], fmt.Sprintf("components[%d]", i)
		c.require(isReleaseName(component.Name), path,
			"a component needs a name of up to 53 lower-case letters, digits and dashes")
		c.require(!named[component.Name], path, "there are two components named %q", component.Name)
		named[component.Name] = true
		c.namespace(path+".namespace", component.Namespace)
		c.require(component.Chart == "" || component.IsPrerequisite(), path+".chart",
			"component %s has chart, which is never moved, and also from or to; give one or the other", component.Name)
		c.require(component.Chart != "" || len(component.Deploy) > 0 || !component.To.isEmpty(), path,
			"component %s needs chart or deploy if it is a prerequisite, or to if it is upgraded", component.Name)
		c.require(!component.IsPrerequisite() || count(component.From.hasSettings(), component.To.hasSettings()) == 0, path,
			"component %s has no candidate in to, so it is a prerequisite, which takes no from or to", component.Name)
		if i != l.promoted && c.err == nil {
			own := &checker{leg: l.OfComponent(i)}
			own.releases()
			c.err = own.err
		}
	}
}

func (s Settings) hasValues() bool { return len(s.Values)+len(s.Set)+len(s.ValuesFiles) > 0 }

func (s Settings) hasSettings() bool {
	return s.hasValues() || len(s.Images)+len(s.Before)+len(s.After) > 0
}

func isReleaseName(name string) bool { return dnsName.MatchString(name) && len(name) <= 53 }

// freshen makes the candidate the component's first release.
func (c *Component) freshen(suffix string) {
	c.From = c.To
	if c.To.Chart != "" {
		c.From.Chart = "N"
	}
	if c.Namespace != "" {
		c.Namespace += suffix
	}
}
