package plan

import (
	"context"
	"fmt"
	"iter"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/midflight-dev/midflight/internal/helmvalues"
	"github.com/midflight-dev/midflight/scenarios"
)

func (b *builder) readSeeds(ctx context.Context) error {
	for i, seed := range b.Leg.State.Objects {
		path := fmt.Sprintf("state.objects[%d]", i)
		source, err := b.Leg.Locate(seed.Apply, b.Stops[0].PlannedStop)
		if err != nil {
			return b.Leg.Errorf(path, "%w", err)
		}
		manifests, err := b.loadManifests(ctx, source, 0)
		if err != nil {
			return b.Leg.Errorf(path, "%w", err)
		}
		b.Seeds = append(b.Seeds, Seed{seed, manifests})
	}
	for i, gated := range b.Leg.State.Gated {
		hasValue := func(stop Stop) bool {
			_, isSet := stop.Switch(gated.Value)
			return isSet
		}
		if !slices.ContainsFunc(b.Stops, hasValue) {
			return b.Leg.Errorf(fmt.Sprintf("state.gated[%d].value", i), "no release on the path has the value %s", gated.Value)
		}
	}
	return nil
}

// Switch reports whether a Helm value turns something on, and whether it is set at all.
func (s Stop) Switch(key string) (isOn, isSet bool) {
	values := helmvalues.Merge(s.Chart.Defaults(), s.EffectiveValues)
	value, isSet, _ := unstructured.NestedFieldNoCopy(values, strings.Split(key, ".")...)
	return isSet && !slices.Contains([]string{"<nil>", "", "false", "0"}, fmt.Sprint(value)), isSet
}

// ObjectsAt yields the objects that the seed applies at a moment, each with the name of its template.
func (s Seed) ObjectsAt(moment string) iter.Seq2[string, *unstructured.Unstructured] {
	return func(yield func(string, *unstructured.Unstructured) bool) {
		for _, template := range s.Manifests {
			byDefault := len(s.At) == 0 && (moment == scenarios.SeedOld || scenarios.HasID(template.GetName()))
			if !byDefault && !slices.Contains(s.At, moment) {
				continue
			}
			fields := scenarios.ExpandValues(template.Object, map[string]string{"id": moment})
			if !yield(template.GetName(), &unstructured.Unstructured{Object: fields}) {
				return
			}
		}
	}
}
