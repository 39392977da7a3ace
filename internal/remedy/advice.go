package remedy

import (
	"bytes"
	"encoding/json"
	"maps"
	"slices"

	"github.com/aymanbagabas/go-udiff"
	"sigs.k8s.io/yaml"

	"github.com/midflight-dev/midflight/internal/helmvalues"
	"github.com/midflight-dev/midflight/internal/patch"
	"github.com/midflight-dev/midflight/internal/plan"
	"github.com/midflight-dev/midflight/results"
)

// The files in which the user gets the patches.
const (
	ValuesFile    = "values.yaml"
	DiffFile      = "chart.diff"
	ManifestsFile = "patches.yaml"
)

// Advice is patches in the user's terms.
type Advice struct {
	Patches []Advised
	// Files holds the content of each file that a patch is in.
	Files map[string][]byte
}

// Advised is one patch, and the file that brings it into the candidate. It has none if the candidate needs none.
type Advised struct {
	results.Fix
	File string `json:"file,omitempty"`
	// Unset is one of the user's own values, whose removal does what a patch of the manifest does.
	Unset string `json:"unset,omitempty"`
}

// Advise makes each patch a value if the chart has one for it, or else an edit of its template, or else leaves it
// as a patch of the manifest. A value or an edit counts only if it renders exactly what the patch gives.
func Advise(p *plan.Plan, fixes []results.Fix) (Advice, error) {
	original := p.Stops[p.Candidate].Chart
	d := draft{plan: p, chart: original, given: p.Stops[p.Candidate].EffectiveValues, values: helmvalues.Values{}}
	advice := Advice{Files: map[string][]byte{}}
	for _, fix := range fixes {
		g, err := d.goalOf(patch.Patch{Object: *fix.Object, Data: fix.Patch, Home: p.Namespace})
		if err != nil {
			return advice, err
		}
		advised := Advised{Fix: fix}
		if g != nil && fix.AppliesTo != results.OldSide && len(g.changedLeaves()) > 0 {
			d, advised.File = g.reach(d)
		}
		if advised.File == ManifestsFile {
			advised.Unset = g.valueToUnset(d)
			advice.Files[ManifestsFile] = append(advice.Files[ManifestsFile], g.manifestPatch(fix)...)
		}
		advice.Patches = append(advice.Patches, advised)
	}
	if len(d.values) > 0 {
		advice.Files[ValuesFile], _ = yaml.Marshal(d.values) // They came from JSON.
	}
	before, after := original.Files(), d.chart.Files()
	for _, name := range slices.Sorted(maps.Keys(before)) {
		if !bytes.Equal(before[name], after[name]) {
			diff := udiff.Unified("a/"+name, "b/"+name, string(before[name]), string(after[name]))
			advice.Files[DiffFile] = append(advice.Files[DiffFile], diff...)
		}
	}
	return advice, nil
}

func (g *goal) reach(d draft) (_ draft, file string) {
	if changed, reached := g.approach(d, g.valueChanges); reached {
		return changed, ValuesFile
	}
	if changed, reached := g.approach(d, g.templateChanges); reached {
		return changed, DiffFile
	}
	return d, ManifestsFile
}

// manifestPatch is a document that kustomize takes as a patch.
func (g *goal) manifestPatch(fix results.Fix) []byte {
	var document patch.Tree
	_ = json.Unmarshal(fix.Patch, &document) // It has been applied.
	document["apiVersion"], document["kind"] = g.from.GetAPIVersion(), g.from.GetKind()
	document["metadata"] = patch.Tree{"name": g.from.GetName()}
	text, _ := yaml.Marshal(document) // It came from JSON.
	return append([]byte("---\n"), text...)
}
