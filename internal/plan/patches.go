package plan

import (
	"slices"

	"github.com/midflight-dev/midflight/internal/patch"
	"github.com/midflight-dev/midflight/results"
)

// WithPatches returns a plan that deploys each release with the fixes that are for its side.
func (p *Plan) WithPatches(fixes []results.Fix) (_ *Plan, err error) {
	patched := *p
	patched.Stops = slices.Clone(p.Stops)
	for _, fix := range fixes {
		patched.Record.Patches = append(patched.Record.Patches, p.Secrets.Text(fix.Object.String()+": "+fix.Text))
	}
	for i := range patched.Stops {
		stop, otherSide := &patched.Stops[i], results.OldSide
		if i == 0 || slices.Contains(p.Record.Rules.OldReleases, i) {
			otherSide = results.NewSide
		}
		for _, fix := range fixes {
			if fix.AppliesTo != otherSide {
				stop.Patches = append(stop.Patches, patch.Patch{Object: *fix.Object, Data: fix.Patch, Home: p.Namespace})
			}
		}
		stop.Rendered = slices.Clone(stop.Rendered)
		for j, object := range stop.Rendered {
			stop.Rendered[j].Unstructured, err = stop.Patches.Apply(object.Unstructured)
			if err != nil {
				return nil, err
			}
		}
	}
	patched.Record.Differences = patched.describeDifferences()
	return &patched, nil
}

func (p *Plan) isPatched() bool { return len(p.Record.Patches) > 0 }
