package state

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"

	"github.com/midflight-dev/midflight/internal/redact"
	"github.com/midflight-dev/midflight/results"
)

// Checkpoint is a moment at which the cluster is still.
type Checkpoint struct {
	// First is the one under the old release, against which the others are judged.
	First    bool
	Rollback bool
	// Release is the version in force, and Off the gated fields whose feature it does not have on.
	Release string
	Off     []Gate
	// RollBegan and Settled bound the time in which both releases were at work.
	RollBegan, Settled time.Duration
}

// Gate is a field of a kind.
type Gate struct{ Kind, Field string }

// sighting is what the cluster says of an object at a checkpoint.
type sighting struct {
	at     time.Duration
	object *unstructured.Unstructured // It is nil if the object is gone.
	// recreated is what its manifest would become now, and passes are the object after one and two updates that change
	// nothing. All three come from dry runs, and are nil where one was refused.
	recreated fields
	passes    [2]fields
	refusal   string
	// templates holds path=value for the pod templates of the workloads that belong to it.
	templates map[string]string
	unmet     string // This says why it lacks its condition.
}

// subject is an object that is followed. The rules over it are pure.
type subject struct {
	kind, name string
	// manifest is nil unless it was seeded, and sibling is the same manifest as seeded under the candidate.
	manifest  *unstructured.Unstructured
	sibling   *subject
	template  string
	moment    string
	condition string
	history   history

	uid types.UID
	// original holds the fields that must last, and absent those of them that have been seen to be missing.
	original fields
	absent   map[string]bool
	// oldGaps are the defaults that it lacked from the start.
	oldGaps  []string
	first    sighting
	previous sighting
	ended    bool
}

type report struct {
	*subject
	Checkpoint
	now      sighting
	fields   fields
	findings []results.Finding
}

func (r *report) find(check string, severity results.Severity, path, fix, format string, args ...any) {
	r.findings = append(r.findings, results.Finding{
		Check: check, Severity: severity, Object: r.kind + "/" + r.name, Field: path,
		Message: fmt.Sprintf(format, args...), Fix: fix,
	})
}

// credentials are those that the object has held.
func (r *report) credentials() *redact.Secrets {
	own := &redact.Secrets{}
	for _, object := range []*unstructured.Unstructured{r.first.object, r.previous.object, r.now.object} {
		if object != nil {
			own.AddObject(object.Object)
		}
	}
	return own
}

// oneWord matches the values of an enumeration, such as IfNotPresent.
var oneWord = regexp.MustCompile(`^[A-Za-z]{1,16}$`)

// show gives a field's value for a finding. A stored object may hold anything, so text must be one word.
func (r *report) show(path, value string) string {
	if value == "" {
		return "nothing"
	}
	var leaf any
	if r.kind == "Secret" || json.Unmarshal([]byte(value), &leaf) != nil {
		return redact.Mask
	}
	own := r.credentials()
	own.AddFoundIn(map[string]any{path: leaf})
	if own.Shown(leaf, oneWord.MatchString) == redact.Mask {
		return redact.Mask
	}
	return value
}

func (s *subject) judge(c Checkpoint, now sighting) []results.Finding {
	r := &report{subject: s, Checkpoint: c, now: now}
	switch {
	case s.ended:
		return nil
	case now.object == nil:
		s.ended = true
		r.find("object-deleted", results.SeverityError, "",
			"Keep it, with helm.sh/resource-policy: keep if the chart owns it.", "It is gone under %s.", c.Release)
		return r.findings
	case s.uid != "" && now.object.GetUID() != s.uid:
		s.ended = true
		r.find("object-recreated", results.SeverityError, "", "Update it in place.",
			"Under %s it was deleted and remade, which loses its status and all that it owned.", c.Release)
		return r.findings
	}
	r.fields = fieldsOf(now.object)
	known := s.uid != ""
	if !known {
		s.begin(now, r.fields)
	}
	if !c.First {
		r.checkCondition()
		r.checkLatent()
		r.checkLosses(known)
	}
	if known {
		r.checkFlapping()
		r.checkDefaultsOnRead()
	}
	if !c.First && !c.Rollback {
		r.checkDefaulting()
	}
	s.previous = now
	return r.findings
}

// begin fixes what must last: all that the old release stored, or what a manifest set and the API server took.
func (s *subject) begin(now sighting, present fields) {
	s.uid, s.first, s.absent, s.original = now.object.GetUID(), now, map[string]bool{}, maps.Clone(present)
	var written fields
	if s.manifest != nil {
		written = fieldsOf(s.manifest)
	}
	old := s.manifest == nil || s.moment == "old"
	if !old && s.history.first != nil {
		s.original = fieldsOf(s.history.first)
		for path := range s.original {
			s.original[path] = cmp.Or(present[path], s.original[path])
		}
	}
	maps.DeleteFunc(s.original, func(path, _ string) bool { return !written.has(path) && (!old || isMetadata(path)) })
	if old {
		s.oldGaps = now.recreated.missingFrom(present)
	}
}

func (r *report) gatedOff(path string) bool {
	return slices.ContainsFunc(r.Off, func(gate Gate) bool { return gate.Kind == r.kind && under(path, gate.Field) })
}

func (r *report) checkCondition() {
	if r.now.unmet != "" {
		r.find("condition-unmet", results.SeverityError, "status.conditions["+r.condition+"]",
			"Have the controller accept objects as older releases stored them.",
			"Under %s it does not reach its condition: %s.", r.Release, r.now.unmet)
	}
}

const latentFix = "Have the controller clear the field from every object when it starts without the feature."

func (r *report) checkLatent() {
	for _, path := range r.fields.paths() {
		switch {
		case r.gatedOff(path):
			r.find("latent-field", results.SeverityError, path, latentFix,
				"It still holds %s under %s, where its feature is off. It will take effect again when the feature does.",
				r.show(path, r.fields[path]), r.Release)
		case r.absent[path] && r.fields[path] == r.original[path]:
			r.find("latent-field", results.SeverityError, path, latentFix,
				"It was hidden, but still stored, and under %s it has come back to life as %s.", r.Release,
				r.show(path, r.fields[path]))
		}
	}
}

func (r *report) checkLosses(known bool) {
	for _, path := range r.original.paths() {
		was, writer := r.show(path, r.original[path]), r.history.lastWriter(path)
		switch value, present := r.fields[path]; {
		case present && value != r.original[path] && known:
			r.find("field-changed", results.SeverityError, path,
				"Leave what users stored as it is, or declare the change under state.expect.",
				"It was %s, and under %s is %s, by %s.", was, r.Release, r.show(path, value),
				cmp.Or(writer, "no write that was seen"))
		case present, r.absent[path]:
		case r.gatedOff(path):
			r.absent[path] = true
		case writer == "" || (r.now.recreated != nil && !r.now.recreated.has(path)):
			r.absent[path] = true
			r.find("field-pruned", results.SeverityError, path, "Keep the field in the schema.",
				"It was %s, and %s does not keep it.", was, r.Release)
		default:
			r.absent[path] = true
			r.find("field-dropped", results.SeverityError, path,
				"Have controllers patch what they change. "+
					"A whole-object Update drops every field that their release does not know.",
				"It was %s, and was dropped by %s.", was, writer)
		}
	}
}

func (r *report) checkFlapping() {
	for _, path := range slices.Sorted(maps.Keys(r.history.writes)) {
		if isMetadata(path) && !r.original.has(path) {
			continue
		}
		if writers := r.history.flapped(path, max(r.Settled, r.first.at), r.now.at); writers != nil {
			r.find("field-flapping", results.SeverityError, path,
				"Leave each field to one controller, and have the others patch only their own.",
				"It is still going back and forth after the rollout, between %s.", strings.Join(writers, " and "))
		} else if writers := r.history.flapped(path, r.RollBegan, r.Settled); writers != nil {
			r.find("field-flapped", results.SeverityInfo, path, "",
				"It went back and forth while both releases ran, between %s, and then settled.", strings.Join(writers, " and "))
		}
	}
}
