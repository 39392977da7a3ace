package lint

import (
	"path/filepath"
	"slices"
	"strings"

	"github.com/midflight-dev/midflight/internal/chart"
	"github.com/midflight-dev/midflight/internal/helmvalues"
)

// preview is the upgrade to the candidate, on a cluster that holds a release's manifests.
func (c *comparison) preview(over *manifests) chart.Preview {
	p := chart.Preview{Name: c.Name, Namespace: c.Namespace, KubeVersion: c.Kubernetes, Values: c.To.Values, Existing: slices.Concat(c.To.Outside, over.existing())}
	if c.ReusesValues && c.reuseErr == nil {
		p.Defaults = c.From.Chart.Defaults()
	}
	return p
}

// render installs the old release on paper, and upgrades it.
func (c *comparison) render() error {
	objects, err := c.From.Chart.Preview(chart.Preview{
		Name: c.Name, Namespace: c.Namespace, KubeVersion: c.Kubernetes, Values: c.From.Values, Install: true, CRDs: true, Existing: c.From.Outside,
	})
	if err != nil {
		return err
	}
	c.old = c.learn(objects, c.From)

	reused := c.preview(c.old)
	reused.Defaults, reused.Values = c.From.Chart.Defaults(), helmvalues.Merge(c.From.Values, c.To.Values)
	_, err = c.To.Chart.Preview(reused)
	c.reuseErr = c.withoutValues(err)

	upgrade := c.preview(c.old)
	upgrade.CRDs = true
	if objects, err = c.To.Chart.Preview(upgrade); err != nil {
		// A template may want what only an API server fills in, such as a UID.
		overOld := err
		upgrade.Existing = c.To.Outside
		if objects, err = c.To.Chart.Preview(upgrade); err != nil {
			return overOld
		}
		c.find(notChecked, warns, c.chartAt(""), "", "It does not render when lookup finds the old release's manifests, so it was compared as it renders without them: %v", c.withoutValues(overOld))
	}
	c.next = c.learn(objects, c.To)
	for _, o := range c.next.objects {
		if dir := c.To.Chart.Dir; dir != "" && o.source != "" && !strings.HasPrefix(o.source, "charts/") {
			c.report.Files[o.label] = filepath.Join(dir, o.source)
		}
	}
	return nil
}

func (c *comparison) withoutValues(err error) error {
	return c.Secrets.ErrorAbout(err, c.From.Values, c.To.Values)
}

func (c *comparison) learn(objects []chart.Object, r Release) *manifests {
	m := newManifests(c.Namespace, objects, r.Outside)
	for _, o := range m.objects {
		c.Secrets.AddObject(o.Object)
	}
	return m
}
