package scenarios

import (
	"cmp"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"time"

	"golang.org/x/net/http/httpguts"

	"github.com/midflight-dev/midflight/internal/suggest"
)

// Limits on a stream and a cluster.
const (
	HighestRate     = 100_000
	MostConnections = 10_000
	// LargestBodies is how many bytes the bodies of a leg's streams and probes may hold between them.
	LargestBodies = 64 << 20
)

var (
	plainName    = regexp.MustCompile(`^[A-Za-z0-9][-A-Za-z0-9._]*$`)
	dnsLabel     = regexp.MustCompile(`^[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?$`)
	versionLabel = regexp.MustCompile(`^[A-Za-z0-9][-A-Za-z0-9._+]{0,62}$`)
	dnsName      = regexp.MustCompile(`^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$`)
)

// checker keeps the first fault that it is told of.
type checker struct {
	leg *Leg
	err error
}

func (c *checker) require(holds bool, path, format string, args ...any) {
	if !holds && c.err == nil {
		c.err = c.leg.Errorf(path, format, args...)
	}
}

func (c *checker) oneOf(path, value string, choices ...string) {
	c.oneOfAt(path, path, value, choices...)
}

func (c *checker) oneOfAt(path, what, value string, choices ...string) {
	// A suggestion compares the value with every choice, so it is made only for the fault that is reported.
	if c.err == nil && !slices.Contains(choices, value) {
		c.err = c.leg.Errorf(path, "%s cannot be %q; %s", what, value, suggest.Instead(value, choices))
	}
}

// named is oneOf for the names that a scenario gives, of which there may be many.
func (c *checker) named(path, value string, names map[string]bool) {
	if c.err == nil && !names[value] {
		c.oneOf(path, value, slices.Collect(maps.Keys(names))...)
	}
}

func (c *checker) namespace(path, value string) {
	c.require(value == "" || dnsLabel.MatchString(value), path,
		"%q is not a namespace; use lower-case letters, digits and dashes", value)
}

func (c *checker) headerName(path, name string) {
	c.require(name == "" || httpguts.ValidHeaderFieldName(name), path, "%q is not a header name", name)
}

func (c *checker) text(path string, text Text) {
	c.require(count(text.Contains != nil, text.Equals != nil, text.Matches != nil) <= 1, path,
		"%s takes one of contains, equals and matches", path)
}

func count(conditions ...bool) int {
	return len(slices.DeleteFunc(conditions, func(holds bool) bool { return !holds }))
}

func (l *Leg) validate() error {
	c := &checker{leg: l}
	c.components()
	c.releases()
	c.require(len(l.Streams)+len(l.Probes) > 0 || l.noLoad, "streams",
		"no load to send: give --target SERVICE:PORT/PATH, or targets: or streams: in a scenario")
	c.require(l.Release == "" || isReleaseName(l.Release), "release",
		"%q is not a release name; use up to 53 lower-case letters, digits and dashes", l.Release)
	c.namespace("namespace", l.Namespace)
	for i, namespace := range l.Watch {
		c.namespace(fmt.Sprintf("watch[%d]", i), namespace)
	}
	c.oneOf("versionsBy", l.VersionsBy, "version", "appVersion")
	c.oneOf("helm.reuse", l.Helm.Reuse, "reset", "reuse", "reset-then-reuse")
	c.cluster()
	c.budgets()
	c.require(l.Timing.Baseline >= time.Second, "timing.baseline", "the baseline must last 1s or more")
	c.require(l.Timing.Settle >= time.Second, "timing.settle",
		"the settle period must last 1s or more, since routes change up to a second after pods do")
	c.require(l.Timing.Timeout > l.Timing.Settle, "timing.timeout",
		"the timeout must be longer than the settle period of %s", l.Timing.Settle)
	c.require(l.Timing.StuckAfter >= time.Second, "timing.stuckAfter", "stuckAfter must be 1s or more")
	c.require(l.Checks.MinExposed >= 1, "checks.minExposed", "minExposed must be 1 or more")
	for prefix, settings := range l.settingsOfAll() {
		c.settings(prefix, settings)
	}
	c.commands()
	c.path()
	c.streams()
	c.attribution()
	c.survivorsAndMetrics()
	c.probes()
	c.agents()
	c.soak()
	c.state()
	c.lint()
	return c.err
}

func (c *checker) settings(prefix string, settings *Settings) {
	for i, image := range settings.Images {
		path := fmt.Sprintf("%simages[%d]", prefix, i)
		c.require(image.Name != "", path, "an image needs a name")
		c.require(image.Go != "" || image.Env == nil, path, "env is only for an image that is built with go")
	}
	c.actions(prefix+"before", settings.Before)
	c.actions(prefix+"after", settings.After)
}

func (c *checker) actions(list string, actions []Action) {
	for i, action := range actions {
		path := fmt.Sprintf("%s[%d]", list, i)
		c.require(count(action.Apply != "", action.Patch != nil, len(action.Run) > 0) == 1, path,
			"a step takes exactly one of apply, patch and run")
		c.namespace(path+".namespace", action.Namespace)
		if patch := action.Patch; patch != nil {
			c.require(strings.Count(patch.Object, "/") == 1, path+".patch.object",
				"a patch needs an object such as deployment/web")
			c.require(patch.With != "", path+".patch", "a patch needs with: and the change to make")
			c.oneOf(path+".patch.type", cmp.Or(patch.Type, "strategic"), "strategic", "merge", "json")
		}
	}
}

func (c *checker) commands() {
	for i, check := range c.leg.Checks.Commands {
		c.require(len(check.Run) > 0, fmt.Sprintf("checks.commands[%d]", i), "a check needs run: and its command")
	}
	c.actions("checks.commands", c.leg.Checks.Commands)
}

func (c *checker) attribution() {
	for i, rule := range c.leg.Attribution {
		path := fmt.Sprintf("attribution[%d]", i)
		c.require(rule.Header != "" || len(rule.Status) > 0 || rule.Body.Pattern() != nil, path,
			"a rule needs a header, a status or a body to match")
		c.require(rule.Header != "" || rule.Value.Pattern() == nil, path+".value", "value needs a header to look in")
		c.require(rule.Header != "" || rule.Component != "", path, "a rule with no header needs a component")
		c.headerName(path+".header", rule.Header)
		c.text(path+".value", rule.Value)
		c.text(path+".body", rule.Body)
	}
}

func (c *checker) survivorsAndMetrics() {
	survivors, streams, metrics := map[string]bool{}, map[string]bool{}, map[string]bool{}
	for i, survivor := range c.leg.Checks.Survivors {
		path := fmt.Sprintf("checks.survivors[%d]", i)
		c.require(survivor.Name != "" && len(survivor.Labels) > 0, path,
			"a survivor needs a name, and labels that choose its pods")
		c.require(!survivors[survivor.Name], path, "there are two survivors named %q", survivor.Name)
		c.namespace(path+".namespace", survivor.Namespace)
		survivors[survivor.Name] = true
	}
	for _, stream := range c.leg.Streams {
		streams[stream.Name] = true
	}
	for _, probe := range c.leg.Probes {
		streams[probe.Name] = true
	}
	for i, metric := range c.leg.Metrics {
		path := fmt.Sprintf("metrics[%d]", i)
		c.require(metric.Name != "" && !metrics[metric.Name], path, "a metric needs a name of its own")
		metrics[metric.Name] = true
		c.require((metric.Survivor != "") != (len(metric.Streams) > 0), path,
			"a metric takes either streams and a class, or a survivor")
		if metric.Survivor != "" {
			c.named(path+".survivor", metric.Survivor, survivors)
			continue
		}
		c.oneOf(path+".class", metric.Class, "transport", "platform", "unattributed")
		for j, name := range metric.Streams {
			c.named(fmt.Sprintf("%s.streams[%d]", path, j), name, streams)
		}
	}
}
