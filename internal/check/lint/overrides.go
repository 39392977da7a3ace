package lint

import (
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/midflight-dev/midflight/internal/chart"
	"github.com/midflight-dev/midflight/internal/helmvalues"
)

var overrideIgnored = describeGating("override-ignored", "The candidate ignores a value that shaped the old release.")

const (
	// mostLeavesNamed is how many values under one key are reported one by one, if the candidate ignores the key.
	mostLeavesNamed = 8
	// confirmations is how often a slot must render alike before its change is put down to a value.
	// A template may choose at random among only a few.
	confirmations = 8
)

// overrideComparison renders both charts with the candidate's values.
type overrideComparison struct {
	*comparison
	before, after *prober
	leaves        []leaf
	// settled holds the names of the keys that were judged as a whole.
	settled map[string]bool
}

func (c *comparison) checkOverrides(ctx context.Context) error {
	o := overrideComparison{comparison: c, leaves: leavesOf(c.To.Values, nil), settled: map[string]bool{}}
	if len(o.leaves) == 0 || c.From.Chart.Info.Digest == c.To.Chart.Info.Digest {
		return nil
	}
	if err := o.renderBoth(); err != nil {
		c.find(notChecked, warns, place{object: c.valuesObject()}, "",
			"It is not known whether the candidate ignores a value, because a render failed: %v", c.withoutValues(err))
		return nil
	}
	o.before.learnUnstable(1)
	differs := func(at slot) bool { return !slices.Equal(o.before.output[at], o.after.output[at]) }
	o.before.search(ctx, o.leaves, differs, func(group []leaf) bool { return o.settle(ctx, group) })
	return ctx.Err()
}

// renderBoth gives both charts the same upgrade, so that only the charts differ. If the old one does not
// render so, it comes nearer to the old release's own install.
func (o *overrideComparison) renderBoth() (err error) {
	upgrade := o.preview(o.old)
	upgrade.Defaults = nil
	merged := upgrade
	merged.Values = helmvalues.Merge(o.From.Values, o.To.Values)
	for _, preview := range []chart.Preview{upgrade, merged, o.install()} {
		preview.CRDs = false
		o.before, err = newProber(o.From.Chart, preview, nil)
		if err != nil {
			continue
		}
		next := o.preview(o.old)
		next.Install, next.Existing = preview.Install, preview.Existing
		o.after, err = newProber(o.To.Chart, next, o.before.objects)
		if err == nil {
			return nil
		}
	}
	return err
}

// settle judges one value, or a large key that the candidate ignores altogether. It returns true if it is reported.
func (o *overrideComparison) settle(ctx context.Context, group []leaf) bool {
	path := commonPath(group)
	for length := range path {
		if o.settled[pathName(path[:length+1])] {
			return true
		}
	}
	under := slices.DeleteFunc(slices.Clone(o.leaves), func(l leaf) bool {
		return len(l.path) < len(path) || !slices.Equal(l.path[:len(path)], path)
	})
	if len(path) == 0 || (len(group) > 1 && len(group) <= mostLeavesNamed) || o.after.reads(under) {
		return false
	}
	lost := o.confirmedLosses(under, topicOf(path))
	if len(lost) == 0 || o.isSuperseded(ctx, lost, topicOf(path)) {
		return false
	}
	o.settled[pathName(path)] = true
	givenToBoth := slices.ContainsFunc(under, func(l leaf) bool { return l.isSetIn(o.From.Values) })
	o.find(overrideIgnored, failsIf(givenToBoth), place{o.valuesObject(), pathName(path)},
		"Set the value that replaced it, or have the chart go on reading this one.",
		"The old chart reads %s and the candidate ignores it, which changes %s.", pathName(path), listPlaces(lost))
	return true
}

func listPlaces(slots []slot) string {
	const mostListed = 3
	slices.SortFunc(slots, compareSlots)
	var names []string
	for _, at := range slots {
		names = append(names, at.object+" "+at.field)
	}
	names = slices.Compact(names)
	if len(names) > mostListed {
		return fmt.Sprintf("%s and %d more", strings.Join(names[:mostListed], ", "), len(names)-mostListed)
	}
	return strings.Join(names, ", ")
}

// confirmedLosses returns the slots in which the candidate's output has lost what the leaves did to the old one.
func (o *overrideComparison) confirmedLosses(leaves []leaf, topic string) []slot {
	for _, vary := range variations {
		varied, renders := o.before.renderVaried(vary, leaves)
		if !renders || len(o.losses(varied, topic)) == 0 {
			continue
		}
		o.before.learnUnstable(confirmations)
		if lost := o.losses(varied, topic); len(lost) > 0 {
			return lost
		}
	}
	return nil
}

// losses compares three outputs: the old chart's, the old chart's with a value varied, and the candidate's.
func (o *overrideComparison) losses(varied output, topic string) (lost []slot) {
	var made, missing, withheld, returned []slot
	for _, at := range o.before.changes(varied) {
		was, otherwise, is := o.before.output[at], varied[at], o.after.output[at]
		switch {
		case was == nil:
			withheld = append(withheld, at)
			if slices.Equal(is, otherwise) {
				returned = append(returned, at)
			}
		case otherwise == nil:
			made = append(made, at)
			if (is == nil && !o.livesOn(at, was, topic)) || isFlipped(was, is) {
				missing = append(missing, at)
			}
		case losesWords(was, otherwise, is) && (is != nil || !o.livesOn(at, surplus(was, otherwise), topic)):
			lost = append(lost, at)
		}
	}
	// A switch adds or withholds a whole block, whose details may change for other reasons. So the block as a
	// whole must be gone, or be back.
	if 2*len(missing) >= len(made) {
		lost = append(lost, missing...)
	}
	if 2*len(returned) > len(withheld) {
		lost = append(lost, returned...)
	}
	return lost
}

func isFlipped(was, is []string) bool {
	return slices.Contains(surplus(was, is), "true") && slices.Contains(is, "false") ||
		slices.Contains(surplus(was, is), "false") && slices.Contains(is, "true")
}

// losesWords reports whether a word that the value put in a slot is gone, or all that it kept out are there.
// The slot's other words may change, as an image's tag does beside a repository that the user chose.
func losesWords(was, otherwise, is []string) bool {
	if own := surplus(was, otherwise); len(own) > 0 {
		return len(surplus(own, surplus(is, otherwise))) > 0
	}
	return len(surplus(surplus(otherwise, was), is)) == 0
}

// impliedFields are what Kubernetes takes for a field that is left out, beside serverDefaults.
var impliedFields = []string{
	"type=ClusterIP", "type=RollingUpdate", "type=Opaque", "replicas=1", "revisionHistoryLimit=10", "minReadySeconds=0",
	"sessionAffinity=None", "externalTrafficPolicy=Cluster", "internalTrafficPolicy=Cluster", "initialDelaySeconds=0",
	"imagePullPolicy=IfNotPresent", "podManagementPolicy=OrderedReady", "restartPolicy=Always", "hostNetwork=false",
	"hostPID=false", "hostIPC=false", "privileged=false", "readOnly=false", "readOnlyRootFilesystem=false",
	"runAsNonRoot=false", "enableServiceLinks=true", "automountServiceAccountToken=true", "shareProcessNamespace=false",
	"publishNotReadyAddresses=false", "progressDeadlineSeconds=600", "maxSurge=25", "maxUnavailable=25",
}

// livesOn reports whether the words of a slot that the candidate lacks still hold: as Kubernetes' default, or
// in a new slot on the same topic, as when a flag becomes a variable.
func (o *overrideComparison) livesOn(at slot, words []string, topic string) bool {
	key, value := at.field[strings.LastIndex(at.field, ".")+1:], strings.Join(words, " ")
	isImplied := slices.Contains(impliedFields, key+"="+value) || fmt.Sprint(serverDefaults[key]) == value
	if isImplied && at.within == "" {
		return true
	}
	for other, has := range o.after.output {
		if o.isNewOnTopic(other, topic) && len(surplus(words, has)) == 0 {
			return true
		}
	}
	return false
}

func (o *overrideComparison) isNewOnTopic(at slot, topic string) bool {
	return o.before.output[at] == nil && strings.Contains(strings.ToLower(at.field+at.within), topic)
}

var lastWord = regexp.MustCompile(`([A-Z]?[a-z0-9]+|[A-Z0-9]+)$`)

// topicOf returns the last word of a value's path that says what it is about, such as "level" for logLevel.
func topicOf(path []string) string {
	for _, key := range slices.Backward(path) {
		word := strings.ToLower(lastWord.FindString(key))
		if !slices.Contains([]string{"", "enabled", "enable", "create", "value"}, word) {
			return word
		}
	}
	return pathName(path)
}

// isSuperseded reports whether the user also set a value that only the candidate reads, and that decides the slots.
func (o *overrideComparison) isSuperseded(ctx context.Context, lost []slot, topic string) (found bool) {
	hasMoved := slices.ContainsFunc(lost, func(at slot) bool { return o.after.output[at] == nil })
	decides := func(at slot) bool {
		return slices.Contains(lost, at) || (hasMoved && o.isNewOnTopic(at, topic))
	}
	o.after.search(ctx, o.leaves, decides, func(group []leaf) bool {
		if !found && len(group) == 1 {
			found = !o.before.reads(group) && !o.onlyEnables(group, lost)
		}
		return found
	})
	return found
}

// onlyEnables reports whether a value is the switch of an object that both releases have, which
// says nothing of the object's fields.
func (o *overrideComparison) onlyEnables(group []leaf, lost []slot) bool {
	name := slot{place: place{lost[0].object, "metadata.name"}}
	return o.before.output[name] != nil && o.after.output[name] != nil &&
		slices.ContainsFunc(variations, func(vary variation) bool {
			varied, renders := o.after.renderVaried(vary, group)
			return renders && varied[name] == nil
		})
}
