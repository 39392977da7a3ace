package plan

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/midflight-dev/midflight/internal/chart"
	"github.com/midflight-dev/midflight/internal/helmvalues"
	"github.com/midflight-dev/midflight/results"
)

func (b *builder) renderStops(context.Context) (err error) {
	if !b.Leg.HasChart() {
		return nil
	}
	for i, stop := range b.Stops {
		if stop.Phase == results.PhaseRestart {
			b.Stops[i].Rendered = b.Stops[i-1].Rendered
			continue
		}
		b.Stops[i].Rendered, err = b.renderStop(i)
		if err != nil {
			return b.Leg.Errorf(b.Leg.Refs()[i].Path, "%w", err)
		}
		for _, object := range b.Stops[i].Rendered {
			b.Secrets.AddObject(object.Object)
		}
	}
	return nil
}

// renderStop returns no objects and no error if only the cluster can tell what becomes of the stop.
func (b *builder) renderStop(i int) ([]chart.Object, error) {
	stop := b.Stops[i]
	kubernetes := ClusterConfig(b.Leg).ExpectedVersion()
	render := func(values helmvalues.Values) ([]chart.Object, error) {
		return stop.Chart.Render(b.Release, b.Namespace, kubernetes, values, i > 0)
	}
	refusesValues := func(err error) bool {
		_, withNone := render(nil)
		return errors.Is(err, chart.ErrSchema) || withNone == nil || templateRefusal.MatchString(err.Error())
	}
	objects, err := render(stop.EffectiveValues)
	if err == nil {
		return objects, nil
	}
	label, masked := stop.Chart.Info.Name+" "+stop.Chart.Info.Version, b.Secrets.ErrorAbout(err, stop.EffectiveValues)
	switch {
	// Users with these values cannot upgrade, which is the candidate's failure and no mistake in the scenario.
	case i > 0 && refusesValues(err):
		b.note(fmt.Sprintf("%s refuses its values, so the upgrade to it is likely to fail: %v", label, masked))
	case i > 0 && errors.Is(err, chart.ErrOtherHelm):
		b.note(fmt.Sprintf("the upgrade to %s is likely to fail: %v", label, masked))
	case queriesTheCluster(stop.Chart):
		b.note(fmt.Sprintf("%s looks at the cluster and does not render without one, "+
			"so it is not checked beforehand: %v", label, masked))
	default:
		return nil, masked
	}
	return nil, nil
}

// templateRefusal is how Helm reports a template's fail or required, for which it has no type of error.
var templateRefusal = regexp.MustCompile(`execution error at \(`)

var clusterQuery = regexp.MustCompile(`\blookup\b|Capabilities\.APIVersions`)

func queriesTheCluster(c *chart.Chart) bool {
	for path, content := range c.Files() {
		// A packed subchart cannot be searched, so it is assumed to.
		if filepath.Ext(path) == ".tgz" || (strings.Contains(path, "templates/") && clusterQuery.Match(content)) {
			return true
		}
	}
	return false
}
