package plan

import (
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/midflight-dev/midflight/internal/redact"
	"github.com/midflight-dev/midflight/results"
	"github.com/midflight-dev/midflight/scenarios"
)

const mostDifferencesShown = 20

// checkSame names each way in which two plans differ, but for a run's own namespace and the places of its charts.
func checkSame(earlier, present results.Run) error {
	present.Releases = slices.Clone(present.Releases)
	for i := range min(len(present.Releases), len(earlier.Releases)) {
		// A run directory that has no digest holds the values themselves.
		if earlier.Releases[i].ValuesDigest == "" {
			present.Releases[i].ValuesDigest = ""
		}
	}
	// A run of the first edition had no control, and recorded none of these.
	if earlier.Rules.Edition == 0 {
		isControl := func(title string) bool { return title == scenarios.ControlTitle }
		present.Steps = slices.DeleteFunc(slices.Clone(present.Steps), isControl)
		present.Rules.OldReleases = nil
	}
	present.Rules.Edition = earlier.Rules.Edition
	lines := factsOf(earlier).differences(factsOf(present))
	if len(lines) == 0 {
		return nil
	}
	if len(lines) > mostDifferencesShown {
		lines = append(lines[:mostDifferencesShown], fmt.Sprintf("and %d more", len(lines)-mostDifferencesShown))
	}
	return errors.New("the plan is no longer the same:\n  " + strings.Join(lines, "\n  "))
}

// facts is a plan flattened to named texts.
type facts map[string]string

func (f facts) differences(now facts) (lines []string) {
	all := maps.Clone(f)
	maps.Copy(all, now)
	for _, name := range slices.Sorted(maps.Keys(all)) {
		before, had := f[name]
		after, has := now[name]
		switch {
		case !had:
			lines = append(lines, fmt.Sprintf("%s is new: %s", name, after))
		case !has:
			lines = append(lines, fmt.Sprintf("%s is gone; it was %s", name, before))
		case !matchesMasked(before, after) && !matchesMasked(after, before):
			lines = append(lines, fmt.Sprintf("%s was %s, and is %s", name, before, after))
		}
	}
	return lines
}

// matchesMasked reports whether a text is another, or that other with a part masked.
func matchesMasked(masked, text string) bool {
	if !strings.Contains(masked, redact.Mask) {
		return masked == text
	}
	pattern := strings.ReplaceAll(regexp.QuoteMeta(masked), regexp.QuoteMeta(redact.Mask), ".*")
	matches, _ := regexp.MatchString(`(?s)\A`+pattern+`\z`, text)
	return matches
}

// placeholders replaces what differs between two runs of one plan.
func placeholders(run results.Run) *strings.Replacer {
	var folders []string
	for _, release := range run.Releases {
		if filepath.IsAbs(release.Source) {
			folders = append(folders, release.Source)
		}
	}
	// The longest goes first, since one folder's path may start with another's.
	slices.SortFunc(folders, func(a, b string) int { return len(b) - len(a) })
	pairs := []string{"midflight-" + run.ID, "${{ namespace }}"}
	for _, folder := range folders {
		pairs = append(pairs, folder, "${{ chartDir }}")
	}
	return strings.NewReplacer(pairs...)
}

func factsOf(run results.Run) facts {
	f := facts{"the number of agents": fmt.Sprint(max(1, run.Agents))}
	for i, release := range run.Releases {
		name := fmt.Sprintf("release %d:", i+1)
		f[name+" chart"] = fmt.Sprintf("%s %s (%s)", release.Name, release.Version, release.Digest)
		addRecord(f, name+" value", release.Values)
		if release.ValuesDigest != "" {
			f[name+" the digest of its values"] = fmt.Sprintf("%.12s", release.ValuesDigest)
		}
	}
	for _, component := range run.Deployers[min(1, len(run.Deployers)):] {
		addRecord(f, "component "+component.Component+": release", component.Releases)
	}
	for _, image := range run.Images {
		f["image "+image.Ref] = image.ID
	}
	for _, stream := range run.Streams {
		addRecord(f, "stream "+stream.Name+":", stream)
	}
	for i, fault := range run.Faults {
		addRecord(f, fmt.Sprintf("fault %d:", i+1), fault)
	}
	for i, title := range run.Steps {
		f[fmt.Sprintf("step %d", i+1)] = title
	}
	maps.Copy(f, run.Inputs)
	addRecord(f, "check", run.Rules)
	places := placeholders(run)
	for name, text := range f {
		f[name] = places.Replace(text)
	}
	return f
}

// addRecord adds a fact for each field of a record, under the name that it has in run.json.
func addRecord[T any](f facts, name string, record T) {
	var tree any
	text, _ := json.Marshal(record) // All of it is, or is about to be, in run.json.
	_ = json.Unmarshal(text, &tree)
	f.addTree(name, " ", tree)
}

func (f facts) addTree(name, separator string, tree any) {
	switch typed := tree.(type) {
	case map[string]any:
		for key, child := range typed {
			f.addTree(name+separator+key, ".", child)
		}
	case []any:
		for i, child := range typed {
			f.addTree(fmt.Sprintf("%s[%d]", name, i), ".", child)
		}
	default:
		f[name] = fmt.Sprint(tree)
	}
}

// inputDigests gives one for each manifest and each body that the plan read from outside the scenario.
func (b *builder) inputDigests(places *strings.Replacer) map[string]string {
	inputs := map[string]string{}
	for i, step := range b.Steps {
		addManifests(inputs, fmt.Sprintf("step %d", i+1), step.Manifests)
	}
	for i, seed := range b.Seeds {
		addManifests(inputs, fmt.Sprintf("seed %d", i+1), seed.Manifests)
	}
	for _, probe := range b.Probes {
		addManifests(inputs, "probe "+probe.Name, probe.Manifests)
	}
	for _, stream := range b.Streams {
		if stream.VegetaTargets != "" {
			inputs["stream "+stream.Name+": targets"] = fmt.Sprintf("%s", stream.Request.Variants)
		}
		if stream.BodyFile != "" {
			b.Secrets.AddFound(stream.Body)
			inputs["stream "+stream.Name+": body"] = stream.Body
		}
	}
	digests := map[string]string{}
	for name, content := range inputs {
		// A digest would let a weak credential be guessed.
		digest := redact.Mask
		if !b.Secrets.Holds(content) {
			digest = fmt.Sprintf("sha256:%x", sha256.Sum256([]byte(places.Replace(content))))
		}
		digests[places.Replace(name)] = digest
	}
	return digests
}

func addManifests(inputs map[string]string, place string, objects []*unstructured.Unstructured) {
	for _, object := range objects {
		content, _ := json.Marshal(object.Object) // It was decoded from JSON.
		if object.GetKind() == "Secret" {
			content = nil
		}
		inputs[place+": "+filepath.Join(object.GetKind(), object.GetNamespace(), object.GetName())] = string(content)
	}
}
