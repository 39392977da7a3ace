package lint

import (
	"reflect"
	"slices"
	"strings"

	"github.com/midflight-dev/midflight/internal/report"
)

// valuesComparison walks the defaults of both charts.
type valuesComparison struct {
	*comparison
	// public holds the text of the rendered objects, but for the places that may hold a credential.
	public              map[string]bool
	oldReads, nextReads *reader
	notices             *valueNotices
}

func (c *comparison) checkValues() {
	old, next := c.From.Chart.Defaults(), c.To.Chart.Defaults()
	c.Secrets.AddFoundIn(old)
	c.Secrets.AddFoundIn(next)
	if reflect.DeepEqual(old, next) {
		return
	}
	v := valuesComparison{c, c.publicText(), newReader(c.From.Chart), newReader(c.To.Chart), newValueNotices(c.From.Chart)}
	v.compare(old, next, nil)
}

func (v valuesComparison) at(path []string) place {
	return place{v.valuesObject(), strings.Join(path, ".")}
}

func (v valuesComparison) compare(old, next tree, above []string) {
	for _, key := range keysOfBoth(old, next) {
		path := append(slices.Clip(above), key)
		was, had := old[key]
		is, has := next[key]
		wasTree, isTree := subtree(old, key), subtree(next, key)
		if wasTree != nil && isTree != nil {
			v.compare(wasTree, isTree, path)
			continue
		}
		if had && has && shown(was) == shown(is) {
			continue
		}
		change := report.ValueChange{Path: strings.Join(path, "."), Old: v.show(was), New: v.show(is)}
		const unset = "unset"
		switch {
		// The old templates read it, or took whatever was under its parent.
		case !had && v.oldReads.surelyReads(path):
			change.Old = unset
		case !had:
			change.Old = ""
			v.find(valueAdded, notes, v.at(path), "", "It is new, with the default %s.", change.New)
		case !has && v.nextReads.mayRead(path):
			change.New = unset
		case !has:
			change.New = ""
			if v.oldReads.mayRead(path) {
				v.checkNotice(v.at(path), v.notices.of(path), func(d deprecation) string { return d.Value }, change.Path)
			}
		}
		if change.Old != "" && change.New != "" {
			v.find(defaultChanged, notes, v.at(path), "Say so in the release notes.",
				"Its default changes from %s to %s.", change.Old, change.New)
		}
		v.report.Values = append(v.report.Values, change)
	}
}

func (c *comparison) checkReuse() {
	const fix = "Upgrade with --reset-then-reuse-values, or pass the values again."
	at := place{object: c.valuesObject()}
	var lost []string
	for _, change := range c.report.Values {
		if path := strings.Split(change.Path, "."); change.New != "" && field(c.To.Values, path...) == nil {
			lost = append(lost, change.Path)
		}
	}
	const mostListed = 8
	switch count := len(lost); {
	case c.reuseErr != nil && c.ReusesValues:
		c.find(reuseValuesLoss, fails, at, fix,
			"The scenario upgrades with --reuse-values, and the candidate does not render with the old defaults: %v", c.reuseErr)
	case c.reuseErr != nil:
		c.find(reuseValuesLoss, notes, at, fix,
			"An upgrade with --reuse-values would fail, because the candidate does not render with the old defaults: %v",
			c.reuseErr)
	case count > mostListed:
		lost = append(lost[:mostListed], "…")
		fallthrough
	case count > 0:
		c.find(reuseValuesLoss, warnsIf(c.ReusesValues), at, fix,
			"An upgrade with --reuse-values keeps the old defaults, and so misses %d of the candidate's: %s.", count,
			strings.Join(lost, ", "))
	}
}
