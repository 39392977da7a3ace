// Package oneshot makes the legs for a chart that has no scenario, and says why it made each choice.
package oneshot

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/midflight-dev/midflight/clusters"
	"github.com/midflight-dev/midflight/internal/chart"
	"github.com/midflight-dev/midflight/internal/plan"
	"github.com/midflight-dev/midflight/internal/starter"
	"github.com/midflight-dev/midflight/internal/suggest"
	"github.com/midflight-dev/midflight/scenarios"
)

// IsChart tells a chart's reference from a scenario's.
func IsChart(ref string) bool {
	info, err := os.Stat(ref)
	isArchive := strings.HasSuffix(ref, ".tgz") || strings.HasSuffix(ref, ".tar.gz")
	return (err == nil && info.IsDir()) || isArchive || strings.Contains(ref, "://")
}

// Legs returns one leg for each of the chart's ci/*-values.yaml, or one with its defaults. The flags win.
func Legs(ctx context.Context, ref string, flags scenarios.Flags, note func(string)) ([]*scenarios.Leg, error) {
	if flags.To != "" {
		return nil, errors.New("the candidate is named twice; give a chart, or --to")
	}
	resolver := &chart.Resolver{DependencyUpdate: flags.Helm.DependencyUpdate, Warn: note}
	candidate, err := resolver.Resolve(ctx, ref, nil)
	if err != nil {
		return nil, err
	}
	c := chooser{flags: flags, note: note}
	c.flags.To, c.flags.Legs = ref, nil
	if flags.From == "" {
		c.flags.From, err = resolver.Previous(ctx, candidate)
		if err != nil {
			return nil, err
		}
	}
	if c.flags.From == "" {
		note("no release comes before " + candidate.Info.Version + ", so it is installed and restarted; --from names one")
		c.flags.From, c.settings = "N", "path: [restart]\n"
	}
	variants, err := variantsOf(candidate, flags.Legs, note)
	if err != nil {
		return nil, err
	}
	legs := make([]*scenarios.Leg, len(variants))
	for i, each := range variants {
		legs[i], err = c.leg(ctx, each)
		if err != nil {
			return nil, err
		}
	}
	return legs, nil
}

// variant is one way to configure the chart. The one with its defaults has no name and no file.
type variant struct{ name, file string }

var notInAName = regexp.MustCompile(`[^-A-Za-z0-9._]+`)

func variantsOf(candidate *chart.Chart, wanted []string, note func(string)) (variants []variant, _ error) {
	var names []string
	for _, file := range candidate.CIValues() {
		name := notInAName.ReplaceAllString(strings.TrimSuffix(path.Base(file), "-values.yaml"), "-")
		name = cmp.Or(strings.TrimLeft(name, "-._"), "values")
		if candidate.Dir == "" {
			note(file + " gets no leg, since the chart is not a folder")
			continue
		}
		names = append(names, name)
		if len(wanted) == 0 || slices.Contains(wanted, name) {
			note(fmt.Sprintf("leg %s: the values of %s", name, file))
			variants = append(variants, variant{name, filepath.Join(candidate.Dir, file)})
		}
	}
	for _, name := range wanted {
		if !slices.Contains(names, name) {
			return nil, fmt.Errorf("there is no leg %q; %s", name, suggest.Instead(name, names))
		}
	}
	if len(variants) == 0 {
		return []variant{{}}, nil
	}
	return variants, nil
}

type chooser struct {
	flags scenarios.Flags
	// settings is the part of the scenario that every leg has.
	settings string
	note     func(string)
}

// leg renders the releases once with no load, to learn their Services and images.
func (c chooser) leg(ctx context.Context, v variant) (*scenarios.Leg, error) {
	text, flags := c.settings, c.flags
	if v.name != "" {
		text += fmt.Sprintf("legs: [{name: %q}]\n", v.name)
		flags.Values = slices.Concat([]string{v.file}, flags.Values)
	}
	idle := flags
	idle.NoLoad, idle.Via = true, ""
	legs, err := scenarios.LoadText(text, idle)
	if err != nil || flags.NoLoad {
		return cmp.Or(legs...), err
	}
	p, err := plan.Resolve(ctx, legs[0], c.note)
	if err != nil {
		return nil, err
	}
	if len(flags.Targets) == 0 {
		streams, err := starter.Streams(p.RenderedObjects(0), c.note)
		if err != nil {
			return nil, fmt.Errorf("%w; name one with --target SERVICE:PORT/PATH", err)
		}
		text += streams
	}
	flags.Images = slices.Concat(flags.Images, c.imagesInEngine(ctx, p))
	// The release's name is fixed here, since the targets' names may follow from it.
	flags.Release = p.Release
	legs, err = scenarios.LoadText(text, flags)
	return cmp.Or(legs...), err
}

func (c chooser) imagesInEngine(ctx context.Context, p *plan.Plan) (found []string) {
	var objects []*unstructured.Unstructured
	for stop := range p.Stops {
		objects = append(objects, p.RenderedObjects(stop)...)
	}
	for _, image := range starter.Images(objects) {
		if slices.Contains(c.flags.Images, image) {
			continue
		}
		if _, err := clusters.InspectImage(ctx, image); err != nil {
			c.note("image " + image + " is not in the engine, so the cluster pulls it")
			continue
		}
		c.note("image " + image + " is loaded from the engine")
		found = append(found, image)
	}
	return found
}
