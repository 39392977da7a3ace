package lint

import (
	"context"
	"slices"
	"time"

	"github.com/midflight-dev/midflight/internal/chart"
)

// prober finds out what values do to one chart, by rendering it with the values varied.
type prober struct {
	chart   *chart.Chart
	preview chart.Preview
	// objects and output are those of the values as they were given.
	objects []*object
	output  output
	// unstable holds the slots, fields and objects that differ between two renders of the same values.
	unstable map[slot]bool
	// repeats counts those renders, and repeatedAt is the second in which the last one began.
	repeats    int
	repeatedAt int64
}

// newProber names its objects after the counterparts, if there are any.
func newProber(c *chart.Chart, preview chart.Preview, counterparts []*object) (*prober, error) {
	preview.SkipSchema = true // A varied value need not be a valid one.
	p := &prober{chart: c, preview: preview, objects: counterparts, unstable: map[slot]bool{}}
	var err error
	p.objects, p.output, err = p.render(preview.Values)
	return p, err
}

func (p *prober) render(values tree) ([]*object, output, error) {
	preview := p.preview
	preview.Values = values
	rendered, err := p.chart.Preview(preview)
	if err != nil {
		return nil, nil, err
	}
	objects := slices.DeleteFunc(newObjects(preview.Namespace, rendered, nil).objects, func(o *object) bool {
		return !o.sentOnUpgrade()
	})
	followRenames(objects, p.objects)
	f := flattener{output{}, shown(p.preview.Values)}
	for _, o := range objects {
		f.addObject(o)
	}
	return objects, f.output, nil
}

// renderVaried returns false if the chart does not render so.
func (p *prober) renderVaried(vary variation, leaves []leaf) (output, bool) {
	_, varied, err := p.render(vary.of(p.preview.Values, leaves))
	return varied, err == nil
}

// learnUnstable sees that the same values have been rendered again so many times, and once in this second,
// since a template may print the time.
func (p *prober) learnUnstable(repeats int) {
	if p.repeatedAt != time.Now().Unix() {
		p.repeat()
	}
	for p.repeats < repeats {
		p.repeat()
	}
}

func (p *prober) repeat() {
	p.repeats++
	p.repeatedAt = time.Now().Unix()
	_, again, err := p.render(p.preview.Values)
	if err != nil {
		return
	}
	for _, at := range p.changes(again) {
		// A slot that only one render has is itself named at random, so what holds it is unstable.
		switch {
		case p.output[at] != nil && again[at] != nil:
			p.unstable[at] = true
		case at.within != "":
			p.unstable[slot{place: at.place}] = true
		default:
			p.unstable[slot{place: place{object: at.object}}] = true
		}
	}
}

func (p *prober) isUnstable(at slot) bool {
	return p.unstable[at] || p.unstable[slot{place: at.place}] || p.unstable[slot{place: place{object: at.object}}]
}

// changes returns the stable slots in which another output differs from the prober's.
func (p *prober) changes(other output) []slot {
	return slices.DeleteFunc(p.output.differences(other), p.isUnstable)
}

// reads reports whether varying the leaves changes the output, or keeps the chart from rendering.
func (p *prober) reads(leaves []leaf) bool {
	return slices.ContainsFunc(variations, func(vary variation) bool {
		varied, renders := p.renderVaried(vary, leaves)
		if renders && len(p.changes(varied)) > 0 {
			p.learnUnstable(1)
		}
		return !renders || len(p.changes(varied)) > 0
	})
}

// search halves the leaves for as long as varying them changes a slot that matters, so that its renders grow with
// the logarithm of their number. It shows each such group to settle, which returns true if it needs no smaller ones.
func (p *prober) search(ctx context.Context, leaves []leaf, matters func(slot) bool, settle func([]leaf) bool) {
	var descend func(group []leaf)
	descend = func(group []leaf) {
		if len(group) == 0 || ctx.Err() != nil {
			return
		}
		shapes := slices.ContainsFunc(variations, func(vary variation) bool {
			varied, renders := p.renderVaried(vary, group)
			return !renders || slices.ContainsFunc(p.changes(varied), matters)
		})
		if !shapes || settle(group) || len(group) == 1 {
			return
		}
		first, second := halves(group)
		descend(first)
		descend(second)
	}
	for _, group := range byRole(leaves) {
		descend(group)
	}
}
