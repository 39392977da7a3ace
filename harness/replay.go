package harness

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/midflight-dev/midflight/internal/redact"
	"github.com/midflight-dev/midflight/results"
	"github.com/midflight-dev/midflight/scenarios"
)

// scenarioFile is the leg in a run directory. No verdict depends on it.
const scenarioFile = "scenario.yaml"

func (j *Job) saveScenario(s *session) {
	text, err := j.leg.Saved(j.secrets)
	if err == nil {
		err = os.WriteFile(filepath.Join(s.options.Out, scenarioFile), text, 0o644)
	}
	if err != nil {
		s.say("this run cannot be replayed: " + err.Error())
	}
}

// PrepareReplay is Prepare and PrepareImages for the plan of a saved run. It refuses one that is no longer the same.
func PrepareReplay(ctx context.Context, dir string, replay scenarios.Replay, note func(string)) (*Job, error) {
	saved, err := results.Open(dir)
	if err != nil {
		return nil, err
	}
	file := filepath.Join(dir, scenarioFile)
	if _, err := os.Stat(file); errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("%s has no %s; only a run of a chart can be replayed", dir, scenarioFile)
	}
	var versions []string
	for _, release := range saved.Run.Releases {
		versions = append(versions, release.Version)
	}
	if note == nil {
		note = func(string) {}
	}
	leg, err := replay.Load(file, versions, note)
	if err != nil {
		return nil, err
	}
	job, err := Prepare(ctx, leg, note)
	if err != nil {
		return nil, err
	}
	if err = job.PrepareImages(ctx); err == nil {
		err = job.SameAs(saved.Run)
	}
	if err != nil {
		return nil, errors.Join(err, job.Close())
	}
	return job, nil
}

// SameAs returns an error that names each way in which the job's plan is not another run's.
// The namespace that a run makes, and the places of the charts, may differ.
func (j *Job) SameAs(other results.Run) error {
	const mostShown = 20
	record := j.record
	record.Releases = slices.Clone(record.Releases)
	for i := range min(len(record.Releases), len(other.Releases)) {
		// A run directory that has no digest holds the values themselves.
		if other.Releases[i].ValuesDigest == "" {
			record.Releases[i].ValuesDigest = ""
		}
	}
	was, now := factsOf(other), factsOf(record)
	all := maps.Clone(was)
	maps.Copy(all, now)
	var lines []string
	for _, name := range slices.Sorted(maps.Keys(all)) {
		before, had := was[name]
		after, has := now[name]
		switch {
		case !had:
			lines = append(lines, fmt.Sprintf("%s is new: %s", name, after))
		case !has:
			lines = append(lines, fmt.Sprintf("%s is gone; it was %s", name, before))
		case !couldBe(before, after) && !couldBe(after, before):
			lines = append(lines, fmt.Sprintf("%s was %s, and is %s", name, before, after))
		}
	}
	if len(lines) == 0 {
		return nil
	}
	if len(lines) > mostShown {
		lines = append(lines[:mostShown], fmt.Sprintf("and %d more", len(lines)-mostShown))
	}
	return errors.New(j.secrets.Text("the plan is no longer the same:\n  " + strings.Join(lines, "\n  ")))
}

// couldBe reports whether a text is another, or that other with a part masked.
func couldBe(masked, text string) bool {
	if !strings.Contains(masked, redact.Mask) {
		return masked == text
	}
	matches, _ := regexp.MatchString(`(?s)\A`+strings.ReplaceAll(regexp.QuoteMeta(masked), regexp.QuoteMeta(redact.Mask), ".*")+`\z`, text)
	return matches
}

// portable replaces what differs between two runs of one plan.
func portable(run results.Run) *strings.Replacer {
	places := []string{}
	for _, release := range run.Releases {
		if filepath.IsAbs(release.Source) {
			places = append(places, release.Source)
		}
	}
	// Longest first, since one folder's path may start with another's.
	slices.SortFunc(places, func(a, b string) int { return len(b) - len(a) })
	pairs := []string{"midflight-" + run.ID, "${{ namespace }}"}
	for _, place := range places {
		pairs = append(pairs, place, "${{ chartDir }}")
	}
	return strings.NewReplacer(pairs...)
}

// factsOf flattens a plan to named texts.
func factsOf(run results.Run) map[string]string {
	facts, replacer := map[string]string{}, portable(run)
	var flatten func(name, joint string, value any)
	flatten = func(name, joint string, value any) {
		switch typed := value.(type) {
		case map[string]any:
			for key, child := range typed {
				flatten(name+joint+key, ".", child)
			}
		case []any:
			for i, child := range typed {
				flatten(fmt.Sprintf("%s[%d]", name, i), ".", child)
			}
		default:
			facts[name] = replacer.Replace(fmt.Sprint(value))
		}
	}
	add := func(name string, record any) {
		var value any
		text, _ := json.Marshal(record) // all of it is, or is about to be, in run.json
		_ = json.Unmarshal(text, &value)
		flatten(name, " ", value)
	}
	for i, release := range run.Releases {
		add(fmt.Sprintf("release %d: chart", i+1), fmt.Sprintf("%s %s (%s)", release.Name, release.Version, release.Digest))
		add(fmt.Sprintf("release %d: value", i+1), release.Values)
		if release.ValuesDigest != "" {
			add(fmt.Sprintf("release %d: the digest of its values", i+1), fmt.Sprintf("%.12s", release.ValuesDigest))
		}
	}
	for _, image := range run.Images {
		add("image "+image.Ref, image.ID)
	}
	for _, stream := range run.Streams {
		add("stream "+stream.Name+":", stream)
	}
	for i, fault := range run.Faults {
		add(fmt.Sprintf("fault %d:", i+1), fault)
	}
	for i, title := range run.Steps {
		add(fmt.Sprintf("step %d", i+1), title)
	}
	for name, digest := range run.Inputs {
		add(name, digest)
	}
	add("check", run.Rules)
	add("the number of agents", run.Agents)
	return facts
}

// inputs gives a digest of each manifest and each body that the plan read from outside the scenario.
func (j *Job) inputs(run results.Run) map[string]string {
	inputs, replacer := map[string]string{}, portable(run)
	add := func(name, content string) {
		digest := fmt.Sprintf("sha256:%x", sha256.Sum256([]byte(replacer.Replace(content))))
		// A digest would let a weak credential be guessed.
		if j.secrets.Holds(content) {
			digest = redact.Mask
		}
		inputs[replacer.Replace(name)] = digest
	}
	addAll := func(place string, objects []*unstructured.Unstructured) {
		for _, object := range objects {
			content, _ := json.Marshal(object.Object) // it was decoded from YAML as JSON
			if object.GetKind() == "Secret" {
				content = nil
			}
			add(place+": "+filepath.Join(object.GetKind(), object.GetNamespace(), object.GetName()), string(content))
		}
	}
	for i, objects := range j.manifests {
		addAll(fmt.Sprintf("step %d", i+1), objects)
	}
	for i, objects := range j.seeds {
		addAll(fmt.Sprintf("seed %d", i+1), objects)
	}
	for i, probe := range j.probes {
		addAll("probe "+j.leg.Probes[i].Name, probe.manifests)
	}
	for i, stream := range j.leg.Streams {
		if stream.VegetaTargets != "" {
			add("stream "+stream.Name+": targets", fmt.Sprintf("%s", j.streams[i].Variants))
		}
		if stream.BodyFile != "" {
			j.secrets.AddFound(stream.Body)
			add("stream "+stream.Name+": body", stream.Body)
		}
	}
	return inputs
}

// Rendered returns the objects of the first release and of the last, in which the release's own namespace is
// left empty. A chart that cannot be rendered without a cluster has none.
func (j *Job) Rendered() (first, last []*unstructured.Unstructured) {
	objectsOf := func(s stop) (objects []*unstructured.Unstructured) {
		for _, object := range s.rendered {
			if objects = append(objects, object.DeepCopy()); object.GetNamespace() == j.plan.Namespace {
				objects[len(objects)-1].SetNamespace("")
			}
		}
		return objects
	}
	return objectsOf(j.stops[0]), objectsOf(j.stops[len(j.stops)-1])
}
