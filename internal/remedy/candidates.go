package remedy

import (
	"bytes"
	"maps"
	"reflect"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	utiljson "k8s.io/apimachinery/pkg/util/json"

	"github.com/midflight-dev/midflight/internal/judge/cause"
	"github.com/midflight-dev/midflight/internal/patch"
	"github.com/midflight-dev/midflight/results"
)

// shutdownCauses lie in how a pod leaves.
var shutdownCauses = []results.Cause{
	cause.ExitBeforeDeregistration, cause.InFlightCut, cause.KeepAliveNotDrained, cause.BlackholedConnection,
	cause.BackendDisrupted,
}

// extend adds the patches that a failed run asks for. It falls back on reverts once the causes have nothing new.
func (s Search) extend(tried []results.Fix, failed results.Result) (patches []results.Fix, areNew bool) {
	patches = slices.Clone(tried)
	var isCandidates, leavesBadly, leftBadly bool
	for _, incident := range counted(failed) {
		for _, fix := range incident.Fixes {
			if len(fix.Patch) > 0 {
				patches = merge(patches, fix)
			}
		}
		isShutdown := slices.Contains(shutdownCauses, incident.Cause)
		isCandidates = isCandidates || incident.Origin == results.OriginCandidate
		leavesBadly = leavesBadly || (isShutdown && incident.Phase == results.PhaseRestart)
		leftBadly = leftBadly || (isShutdown && incident.Phase != results.PhaseRestart)
	}
	// A candidate that has lost the old release's good shutdown may also have lost what stops a rare race.
	hasRegressed := leavesBadly && !leftBadly
	if isCandidates && (hasRegressed || (reflect.DeepEqual(patches, tried) && !leftBadly)) {
		patches = s.withReverts(patches)
	}
	return patches, !reflect.DeepEqual(patches, tried)
}

func (s Search) withReverts(patches []results.Fix) []results.Fix {
	for _, revert := range s.Reverts {
		if indexOf(patches, revert) < 0 {
			patches = append(patches, revert)
		}
	}
	return patches
}

// merge keeps, of two patches of the same fields, the one with the larger figures, for the sides of both.
func merge(patches []results.Fix, fix results.Fix) []results.Fix {
	at := indexOf(patches, fix)
	if at < 0 {
		return append(patches, fix)
	}
	side := fix.AppliesTo
	if patches[at].AppliesTo != side {
		side = results.BothSides
	}
	if sizeOf(fix) > sizeOf(patches[at]) {
		patches[at] = fix
	}
	patches[at].AppliesTo = side
	return patches
}

func indexOf(patches []results.Fix, fix results.Fix) int {
	return slices.IndexFunc(patches, func(other results.Fix) bool { return keyOf(other) == keyOf(fix) })
}

// keyOf is the same for two patches of the same fields of one object.
func keyOf(fix results.Fix) string {
	// A field that the patch removes has no leaf, so it is given one.
	fix.Patch = bytes.ReplaceAll(fix.Patch, []byte(":null"), []byte(`:""`))
	return fix.Object.String() + fix.Object.Namespace + strings.Join(slices.Sorted(maps.Keys(leavesOf(fix))), " ")
}

func sizeOf(fix results.Fix) (sum int64) {
	for _, leaf := range leavesOf(fix) {
		number, _ := leaf.Value.(int64)
		sum += number
	}
	return sum
}

func leavesOf(fix results.Fix) patch.Leaves {
	var tree patch.Tree
	_ = utiljson.Unmarshal(fix.Patch, &tree) // The judge or Reverts wrote it.
	return patch.LeavesOf(&unstructured.Unstructured{Object: tree})
}
