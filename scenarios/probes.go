package scenarios

import (
	"cmp"
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"time"

	"github.com/midflight-dev/midflight/results"
)

// Probe is new work, done again and again under the load. Each attempt has its own ${{ id }}.
type Probe struct {
	Kind string `yaml:"kind"`
	// Stream gives the name, rate, timeout and budget, and the request of a probe that sends one.
	Stream `yaml:",inline"`
	// Manifest holds the objects that an attempt creates.
	Manifest string `yaml:"manifest"`
	// Update is the merge patch of an api-write. By default it adds an annotation.
	Update Document `yaml:"update"`
	// MaxGap bounds the time in which no cold work comes to serve.
	MaxGap time.Duration `yaml:"maxGap"`
	// ReadBack is a path of the target that lists every write, or that gives the one of ${{ id }}.
	ReadBack string `yaml:"readBack"`
	// Run is a command that each attempt runs in a pod of Image, with the variables of Env.
	Run   []string          `yaml:"run"`
	Image string            `yaml:"image"`
	Env   map[string]string `yaml:"env"`
	// IgnorePods are the labels of pods that the probe makes come and go, and that are no part of the rollout.
	IgnorePods map[string]string `yaml:"ignorePods"`
}

// idVar tells one attempt of a probe, or one seeding of an object, from the others.
const idVar = "id"

// HasID reports whether a text refers to ${{ id }}.
func HasID(text string) bool { return Expand(text, map[string]string{idVar: ""}) != text }

const lowestProbeRate, highestProbeRate = 0.001, 200

var probeDefaults = map[string]Stream{
	// This timeout is longer than a webhook's own, so that the API server gets to say what went wrong.
	results.APIWrite:          {Rate: Rate{To: 2}, Timeout: 15 * time.Second},
	results.CommandProbe:      {Rate: Rate{To: 5}, Timeout: DefaultTimeout},
	results.ColdWork:          {Rate: Rate{To: 0.2}, Timeout: time.Minute},
	results.AcknowledgedWrite: {Rate: Rate{To: 10}, Timeout: DefaultTimeout, Method: http.MethodPost},
}

func (l *Leg) completeProbes() error {
	for i := range l.Probes {
		p, defaults := &l.Probes[i], probeDefaults[l.Probes[i].Kind]
		p.Name, p.Method, p.Fresh = cmp.Or(p.Name, p.Kind), cmp.Or(p.Method, defaults.Method), true
		p.Rate.To, p.Timeout = cmp.Or(p.Rate.To, defaults.Rate.To), cmp.Or(p.Timeout, defaults.Timeout)
		p.Manifest = within(l.dir, p.Manifest)
		// New work is slow by nature, so the streams' allowance of stalls is not for it.
		inherited := l.Budget
		inherited.Stalls, inherited.StallOver = nil, 0
		budget := *cmp.Or(p.Budget, &inherited)
		if p.Kind == results.ColdWork {
			budget.StallOver = cmp.Or(budget.StallOver, p.Timeout)
		}
		p.Budget = &budget
		if err := l.completeStream(&p.Stream, fmt.Sprintf("probes[%d]", i)); err != nil {
			return err
		}
	}
	return nil
}

func (c *checker) probes() {
	_, declared := c.leg.Vars[idVar]
	c.require(!declared || len(c.leg.Probes)+len(c.leg.State.Objects) == 0, "vars",
		"probes and seeded objects fill in %q themselves, so give the variable another name", idVar)
	names := map[string]bool{}
	for _, stream := range c.leg.Streams {
		names[stream.Name] = true
	}
	for i, p := range c.leg.Probes {
		path, pace := fmt.Sprintf("probes[%d]", i), p.Rate.Pace()
		c.oneOf(path+".kind", p.Kind, results.APIWrite, results.ColdWork, results.AcknowledgedWrite, results.CommandProbe)
		c.require(!names[p.Name], path+".name", "a stream or another probe is named %q; give each its own name", p.Name)
		names[p.Name] = true
		c.require(pace.Slowest() >= lowestProbeRate && pace.Fastest() <= highestProbeRate, path+".rate",
			"a probe's rate is from %v to %d a second", lowestProbeRate, highestProbeRate)
		c.probeKeys(path, p)
		c.require(p.MaxGap == 0 || p.MaxGap.Seconds()*pace.Slowest() > 1, path+".maxGap",
			"attempts are further apart than this gap; raise it, or the rate")
		c.require(p.ReadBack == "" || strings.HasPrefix(p.ReadBack, "/"), path+".readBack",
			"readBack is a path of the target, such as /orders")
		carriesID := HasID(p.Target.Path+p.Body) || (p.Kind == results.ColdWork && HasID(fmt.Sprint(p.Headers)))
		c.require(carriesID || p.Kind == results.APIWrite || p.Kind == results.CommandProbe, path,
			"the request must hold ${{ id }}, in its path or body, to tell one attempt from another")
		expected, _ := json.Marshal(p.Expect) // it has only text, numbers and patterns
		c.require(!HasID(string(expected)), path+".expect", "what a probe expects cannot hold ${{ id }}")
		c.request(path, p.Stream)
	}
}

// probeKeys checks that a probe has the keys that its kind needs, and none that it does not take.
func (c *checker) probeKeys(path string, p Probe) {
	for _, key := range []struct {
		name                    string
		given, needed, optional bool
	}{
		{name: "target", given: p.Target.Service != "", needed: p.Kind != results.APIWrite},
		{name: "manifest", given: p.Manifest != "", needed: p.Kind == results.APIWrite || p.Kind == results.ColdWork},
		{name: "run", given: len(p.Run) > 0, needed: p.Kind == results.CommandProbe},
		{name: "image", given: p.Image != "", needed: p.Kind == results.CommandProbe},
		{name: "env", given: len(p.Env) > 0, optional: p.Kind == results.CommandProbe},
		{name: "journey", given: len(p.Journey) > 0},
		{name: "readBack", given: p.ReadBack != "", needed: p.Kind == results.AcknowledgedWrite},
		{name: "vegetaTargets", given: p.VegetaTargets != ""},
		{name: "update", given: p.Update != "", optional: p.Kind == results.APIWrite},
		{name: "maxGap", given: p.MaxGap > 0, optional: p.Kind == results.ColdWork},
	} {
		c.require(key.given || !key.needed, path, "a probe of kind %s needs %s", p.Kind, key.name)
		c.require(!key.given || key.needed || key.optional, path+"."+key.name,
			"a probe of kind %s takes no %s", p.Kind, key.name)
	}
}
