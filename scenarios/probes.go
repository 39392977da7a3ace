package scenarios

import (
	"cmp"
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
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
	// IgnorePods are the labels of pods that the probe makes come and go, and that are no part of the rollout.
	IgnorePods map[string]string `yaml:"ignorePods"`
}

// idVar tells one attempt of a probe, or one seeding of an object, from the others.
const idVar = "id"

// HasID reports whether a text refers to ${{ id }}.
func HasID(text string) bool { return Expand(text, map[string]string{idVar: ""}) != text }

const highestProbeRate = 200

var probeDefaults = map[string]Stream{
	// Longer than a webhook's own timeout, so that the API server gets to say what went wrong.
	results.APIWrite:          {Rate: 2, Timeout: 15 * time.Second},
	results.ColdWork:          {Rate: 0.2, Timeout: time.Minute},
	results.AcknowledgedWrite: {Rate: 10, Timeout: DefaultTimeout, Method: http.MethodPost},
}

func (l *Leg) completeProbes() error {
	for i := range l.Probes {
		p, defaults := &l.Probes[i], probeDefaults[l.Probes[i].Kind]
		p.Name, p.Method, p.Fresh = cmp.Or(p.Name, p.Kind), cmp.Or(p.Method, defaults.Method), true
		p.Rate, p.Timeout = cmp.Or(p.Rate, defaults.Rate), cmp.Or(p.Timeout, defaults.Timeout)
		p.Manifest = within(l.dir, p.Manifest)
		// New work is slow by nature, so the streams' allowance of stalls is not for it.
		budget := Budget{Transport: l.Budget.Transport, Platform: l.Budget.Platform, Unattributed: l.Budget.Unattributed}
		if budget = *cmp.Or(p.Budget, &budget); p.Kind == results.ColdWork {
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
	c.require(!declared || len(c.leg.Probes)+len(c.leg.State.Objects) == 0, "vars", "probes and seeded objects fill in %q themselves, so give the variable another name", idVar)
	var names []string
	for _, stream := range c.leg.Streams {
		names = append(names, stream.Name)
	}
	for i, p := range c.leg.Probes {
		path := fmt.Sprintf("probes[%d]", i)
		c.oneOf(path+".kind", p.Kind, results.APIWrite, results.ColdWork, results.AcknowledgedWrite)
		c.require(!slices.Contains(names, p.Name), path+".name", "a stream or another probe is named %q; give each its own name", p.Name)
		names = append(names, p.Name)
		c.require(p.Rate >= 0.001 && p.Rate <= highestProbeRate, path+".rate", "a probe's rate is from 0.001 to %d a second", highestProbeRate)
		takes := func(key string, given, needed, allowed bool) {
			c.require(given || !needed, path, "a probe of kind %s needs %s", p.Kind, key)
			c.require(!given || needed || allowed, path+"."+key, "a probe of kind %s takes no %s", p.Kind, key)
		}
		takes("target", p.Target.Service != "", p.Kind != results.APIWrite, false)
		takes("manifest", p.Manifest != "", p.Kind != results.AcknowledgedWrite, false)
		takes("readBack", p.ReadBack != "", p.Kind == results.AcknowledgedWrite, false)
		takes("vegetaTargets", p.VegetaTargets != "", false, false)
		takes("update", p.Update != "", false, p.Kind == results.APIWrite)
		takes("maxGap", p.MaxGap > 0, false, p.Kind == results.ColdWork)
		c.require(p.MaxGap == 0 || p.MaxGap.Seconds()*p.Rate > 1, path+".maxGap", "attempts are further apart than this gap; raise it, or the rate")
		c.require(p.ReadBack == "" || strings.HasPrefix(p.ReadBack, "/"), path+".readBack", "readBack is a path of the target, such as /orders")
		carriesID := HasID(p.Target.Path+p.Body) || (p.Kind == results.ColdWork && HasID(fmt.Sprint(p.Headers)))
		c.require(carriesID || p.Kind == results.APIWrite, path, "the request must hold ${{ id }}, in its path or body, to tell one attempt from another")
		expected, _ := json.Marshal(p.Expect) // it has only text, numbers and patterns
		c.require(!HasID(string(expected)), path+".expect", "what a probe expects cannot hold ${{ id }}")
		c.request(path, p.Stream)
	}
}
