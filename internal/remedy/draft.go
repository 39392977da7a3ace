package remedy

import (
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/midflight-dev/midflight/internal/chart"
	"github.com/midflight-dev/midflight/internal/helmvalues"
	"github.com/midflight-dev/midflight/internal/patch"
	"github.com/midflight-dev/midflight/internal/plan"
)

// mostRenders bounds one search for a value or for a line of a template.
const mostRenders = 300

// draft is the candidate with the changes that have been found for it so far.
type draft struct {
	plan  *plan.Plan
	chart *chart.Chart
	// given are the run's own values, and values are those that are added to them.
	given, values helmvalues.Values
}

func (d draft) render() ([]chart.Object, error) {
	p := d.plan
	return d.chart.Preview(chart.Preview{
		Name: p.Release, Namespace: p.Namespace, KubeVersion: plan.ClusterConfig(p.Leg).ExpectedVersion(),
		Values: helmvalues.Merge(d.given, d.values),
	})
}

// goal is what a draft must render for one patch to be part of it.
type goal struct {
	// from and to are the patch's object, before and after. Source is the template that made it.
	from, to *unstructured.Unstructured
	source   string
	wanted   patch.Leaves
	// unstable are the paths that differ from one render to the next, such as a random password's.
	unstable []string
}

// goalOf returns nil if the candidate has no object for the patch.
func (d draft) goalOf(change patch.Patch) (*goal, error) {
	objects, err := d.render()
	if err != nil {
		return nil, err
	}
	again, err := d.render()
	at := slices.IndexFunc(objects, func(object chart.Object) bool { return change.Names(object.Unstructured) })
	if err != nil || at < 0 {
		return nil, err
	}
	g := &goal{from: objects[at].Unstructured, source: objects[at].Source}
	g.unstable = allLeaves(objects).Differences(allLeaves(again))
	g.to, err = patch.Set{change}.Apply(g.from)
	if err != nil {
		return nil, err
	}
	objects[at].Unstructured = g.to
	g.wanted = allLeaves(objects)
	return g, nil
}

func allLeaves(objects []chart.Object) patch.Leaves {
	all := patch.Leaves{}
	for _, object := range objects {
		for path, leaf := range patch.LeavesOf(object.Unstructured) {
			all[object.GetKind()+"/"+object.GetNamespace()+"/"+object.GetName()+" "+path] = leaf
		}
	}
	return all
}

// missing lists where a draft's render is not yet the goal's.
func (g *goal) missing(d draft) (paths []string, renders bool) {
	objects, err := d.render()
	return slices.DeleteFunc(g.wanted.Differences(allLeaves(objects)), func(path string) bool {
		return slices.Contains(g.unstable, path)
	}), err == nil
}

// approach takes each change that brings the render nearer to the goal and alters nothing else.
// It reports whether the goal was reached.
func (g *goal) approach(d draft, changesOf func(draft) []draft) (draft, bool) {
	missing, _ := g.missing(d)
	for renders := 0; len(missing) > 0; {
		nearer := slices.IndexFunc(changesOf(d), func(changed draft) bool {
			if renders++; renders > mostRenders {
				return false
			}
			left, isValid := g.missing(changed)
			isNew := func(path string) bool { return !slices.Contains(missing, path) }
			if !isValid || len(left) >= len(missing) || slices.ContainsFunc(left, isNew) {
				return false
			}
			d, missing = changed, left
			return true
		})
		if nearer < 0 {
			return d, false
		}
	}
	return d, true
}

// changedLeaves are those of the patch's object, as the goal has them. One that is to go has no value.
func (g *goal) changedLeaves() (changed []patch.Leaf) {
	was, now := patch.LeavesOf(g.from), patch.LeavesOf(g.to)
	for _, path := range was.Differences(now) {
		leaf, stays := now[path]
		if !stays {
			leaf.Steps = was[path].Steps
		}
		changed = append(changed, leaf)
	}
	return changed
}
