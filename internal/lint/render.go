package lint

import (
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/midflight-dev/midflight/internal/release"
)

// longestReleaseName is the most that Helm allows.
const longestReleaseName = 53

func (c *comparison) preview(existing *manifests) release.Preview {
	p := release.Preview{Name: c.Name, Namespace: c.Namespace, KubeVersion: c.Kubernetes, Values: c.To.Values, Existing: existing.existing()}
	if c.ReusesValues {
		p.Defaults = c.From.Chart.Defaults()
	}
	return p
}

// render gives the candidate as it would render over the old release, and reports whether both sides are known.
func (c *comparison) render() bool {
	c.old = newManifests(c.Namespace, c.From.Rendered, c.From.Outside)
	objects := c.To.Rendered
	if c.ReusesValues || objects == nil || mayLookUp(c.To.Chart) {
		previewed, err := c.To.Chart.Preview(c.preview(c.old))
		switch {
		case err == nil:
			objects = append(slices.DeleteFunc(slices.Clone(objects), func(o release.Object) bool { return !inCRDsFolder(o.Source) }), previewed...)
		case objects != nil && !c.ReusesValues:
			c.find(notChecked, warns, c.chartAt(""), "", "It does not render when lookup finds the old release's manifests, so it was compared as it renders with no cluster: %v", err)
		}
	}
	c.next = newManifests(c.Namespace, objects, c.To.Outside)
	for _, o := range c.next.objects {
		c.Secrets.AddObject(o.Object)
		if dir := c.To.Chart.Dir; dir != "" && o.source != "" && !strings.HasPrefix(o.source, "charts/") {
			c.report.Files[o.label] = filepath.Join(dir, o.source)
		}
	}
	oldKnown, nextKnown := c.From.Rendered != nil || !mayLookUp(c.From.Chart), objects != nil
	if !oldKnown || !nextKnown {
		c.find(notChecked, warns, c.chartAt(""), "Give it the values that let it render with helm template.",
			"One of the releases does not render without a cluster, so the charts' objects were not compared.")
		c.old, c.next = newManifests(c.Namespace, nil, c.From.Outside), newManifests(c.Namespace, nil, c.To.Outside)
	}
	return oldKnown && nextKnown
}

func mayLookUp(chart *release.Chart) bool {
	for path, content := range chart.Files() {
		// A packed subchart cannot be searched.
		if filepath.Ext(path) == ".tgz" || (strings.Contains(path, "templates/") && strings.Contains(string(content), "lookup")) {
			return true
		}
	}
	return false
}

// trials are renders of upgrades that the scenario need not perform.
type trials struct {
	reuseErr error
	longName []release.Object
}

// startTrials renders them beside the rest, because a chart that makes RSA keys is slow to render.
func (c *comparison) startTrials() (wait func() trials) {
	var outcome trials
	var running sync.WaitGroup
	old := newManifests(c.Namespace, c.From.Rendered, c.From.Outside)
	reuse, long := c.preview(old), c.preview(old)
	reuse.Defaults, reuse.Values = c.From.Chart.Defaults(), release.MergeValues(c.From.Values, c.To.Values)
	long.Name += strings.Repeat("x", max(0, longestReleaseName-len(c.Name)))
	running.Go(func() { _, outcome.reuseErr = c.To.Chart.Preview(reuse) })
	// A chart may refuse a long name, and then nothing collides.
	running.Go(func() { outcome.longName, _ = c.To.Chart.Preview(long) })
	return func() trials {
		running.Wait()
		return outcome
	}
}
