package lint

import (
	"errors"
	"path/filepath"
	"reflect"
	"slices"
	"strings"

	"github.com/midflight-dev/midflight/internal/chart"
	"github.com/midflight-dev/midflight/internal/helmvalues"
)

var valuesRefused = describeGating("values-refused", "The candidate's schema refuses the values.")

// install is the install of the old release.
func (c *comparison) install() chart.Preview {
	return chart.Preview{
		Name: c.Name, Namespace: c.Namespace, KubeVersion: c.Kubernetes, Values: c.From.Values,
		Install: true, CRDs: true, Existing: c.From.Outside,
	}
}

// preview is the upgrade to the candidate, on a cluster that holds a release's manifests.
func (c *comparison) preview(over *manifests) chart.Preview {
	p := chart.Preview{
		Name: c.Name, Namespace: c.Namespace, KubeVersion: c.Kubernetes, Values: c.To.Values,
		Existing: slices.Concat(c.To.Outside, over.existing()), SkipSchema: c.schemaRefuses,
	}
	if c.ReusesValues && c.reuseErr == nil {
		p.Defaults = c.From.Chart.Defaults()
	}
	return p
}

// render installs the old release on paper, and upgrades it. It leaves c.next nil if the candidate's schema refuses
// the values and its templates cannot take them either.
func (c *comparison) render() error {
	objects, err := c.From.Chart.Preview(c.install())
	if err != nil {
		return err
	}
	c.old = c.learn(objects, c.From)

	reused := c.preview(c.old)
	reused.Defaults, reused.Values = c.From.Chart.Defaults(), helmvalues.Merge(c.From.Values, c.To.Values)
	// With the same defaults and values, it would only repeat the upgrade's own render.
	if !reflect.DeepEqual(reused.Defaults, c.To.Chart.Defaults()) || len(c.From.Values) > 0 {
		_, err = c.To.Chart.Preview(reused)
		c.reuseErr = c.withoutValues(err)
	}

	err = c.renderCandidate()
	if !errors.Is(err, chart.ErrSchema) {
		return err
	}
	c.find(valuesRefused, fails, place{object: c.valuesObject()},
		"Change the values with the upgrade, or have the schema go on accepting them.",
		"Helm would refuse the upgrade: %s", strings.Join(strings.Fields(c.withoutValues(err).Error()), " "))
	c.schemaRefuses = true
	if err := c.renderCandidate(); err != nil {
		c.find(notChecked, warns, c.chartAt(""), "",
			"It does not render with the values that its schema refuses, so nothing was compared: %v", c.withoutValues(err))
	}
	return nil
}

func (c *comparison) renderCandidate() error {
	upgrade := c.preview(c.old)
	upgrade.CRDs = true
	objects, overOld := c.To.Chart.Preview(upgrade)
	if overOld != nil {
		// A template may want what only an API server fills in, such as a UID.
		upgrade.Existing = c.To.Outside
		var err error
		objects, err = c.To.Chart.Preview(upgrade)
		if err != nil {
			return overOld
		}
		c.find(notChecked, warns, c.chartAt(""), "", "It does not render when lookup finds the old release's manifests, "+
			"so it was compared as it renders without them: %v", c.withoutValues(overOld))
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
