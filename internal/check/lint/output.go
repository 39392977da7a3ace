package lint

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"sigs.k8s.io/yaml"

	"github.com/midflight-dev/midflight/internal/yamllimit"
)

// slot is a place in a release's output. An item of a list is known by its name, and not by its position.
type slot struct {
	place
	// within is the place in the field's text: a key of a YAML file, or the first word of a line or an argument.
	// It may be part of a Secret, so no finding shows it.
	within string
}

func compareSlots(a, b slot) int {
	return cmp.Or(cmp.Compare(a.object, b.object), cmp.Compare(a.field, b.field), cmp.Compare(a.within, b.within))
}

// output holds the sorted words in each slot of one render. It leaves out what only follows from the rest:
// checksums, and the labels that hold a chart's version.
type output map[slot][]string

var (
	wordPattern = regexp.MustCompile(`[\pL\pN_.-]+`)
	// hashPattern also matches a time in seconds.
	hashPattern  = regexp.MustCompile(`\b[0-9a-f]{8,}\b`)
	derivedField = regexp.MustCompile(`(?i)(annotations|labels)\..*(checksum|hash)|labels\.(.*/)?(chart|version)$`)
)

// flattener writes objects into an output.
type flattener struct {
	output
	// given is the text of the user's values. What looks like a hash but is in there, such as a tag, is kept.
	given string
}

func (f flattener) addObject(o *object) {
	for key, value := range o.Object {
		if key != "apiVersion" && key != "kind" && key != "data" && key != "stringData" {
			f.add(slot{place: o.at(key)}, value)
		}
	}
	if o.is("Secret", "ConfigMap") {
		for key, content := range contents(o) {
			f.add(slot{place: o.at("data." + key)}, content)
		}
	} else {
		f.add(slot{place: o.at("data")}, o.Object["data"])
	}
}

func (s slot) child(step string) slot {
	if s.within != "" {
		s.within += step
	} else {
		s.field += step
	}
	return s
}

func (f flattener) add(at slot, value any) {
	switch typed := value.(type) {
	case nil:
	case tree:
		for key, child := range typed {
			f.add(at.child("."+key), child)
		}
	case []any:
		for _, item := range typed {
			f.addItem(at, item)
		}
	case string:
		f.addText(at, typed)
	default:
		f.addWords(at, fmt.Sprint(value))
	}
}

func (f flattener) addItem(at slot, item any) {
	fields, isTree := item.(tree)
	switch name := text(fields, "name"); {
	case !isTree:
		f.addLines(at, fmt.Sprint(item))
	case name == "" || len(fields) == 1:
		f.add(at.child("[]"), fields)
	default:
		for key, child := range fields {
			if key != "name" {
				f.add(at.child("["+name+"]."+key), child)
			}
		}
	}
}

func (f flattener) addText(at slot, content string) {
	content = strings.TrimSpace(content)
	if !strings.Contains(content, "\n") && !strings.Contains(content, ": ") && !strings.HasPrefix(content, "{") {
		f.addWords(at, content)
		return
	}
	var file tree
	if yamllimit.CheckAliases([]byte(content)) != nil || yaml.Unmarshal([]byte(content), &file) != nil {
		f.addLines(at, content)
		return
	}
	at.within += " "
	f.add(at, file)
}

func (f flattener) addLines(at slot, content string) {
	for line := range strings.Lines(content) {
		f.addWords(slot{at.place, at.within + " " + wordPattern.FindString(f.withoutHashes(line))}, line)
	}
}

func (f flattener) addWords(at slot, content string) {
	words := wordPattern.FindAllString(f.withoutHashes(content), -1)
	if len(words) == 0 && strings.TrimSpace(content) != "" {
		words = []string{strings.TrimSpace(content)}
	}
	isDerived := strings.Contains(at.field, "metadata.") && derivedField.MatchString(at.field)
	if len(words) > 0 && !isDerived {
		f.output[at] = append(f.output[at], words...)
		slices.Sort(f.output[at])
	}
}

func (f flattener) withoutHashes(content string) string {
	return hashPattern.ReplaceAllStringFunc(content, func(hash string) string {
		if strings.Contains(f.given, hash) {
			return hash
		}
		return "hash"
	})
}

// differences returns the slots that two outputs do not fill alike.
func (o output) differences(other output) (all []slot) {
	for at, words := range o {
		if !slices.Equal(words, other[at]) {
			all = append(all, at)
		}
	}
	for at := range other {
		if o[at] == nil {
			all = append(all, at)
		}
	}
	return all
}

// surplus returns the words that one sorted list has more often than another.
func surplus(words, other []string) (extra []string) {
	for _, word := range words {
		at, found := slices.BinarySearch(other, word)
		if found {
			other = other[at+1:]
		} else {
			extra = append(extra, word)
		}
	}
	return extra
}

// followRenames gives each object the label and the container names of its counterpart in another render,
// so that a new name changes one slot and not all.
func followRenames(objects, counterparts []*object) {
	free := slices.Clone(counterparts)
	for _, isPair := range []func(a, b *object) bool{
		func(a, b *object) bool { return a.id == b.id },
		func(a, b *object) bool { return a.id.kind == b.id.kind && a.source == b.source },
	} {
		objects = slices.DeleteFunc(slices.Clone(objects), func(o *object) bool {
			at := slices.IndexFunc(free, func(other *object) bool { return isPair(o, other) })
			if at >= 0 {
				o.label = free[at].label
				followContainers(o, free[at])
				free = slices.Delete(free, at, at+1)
			}
			return at >= 0
		})
	}
}

func followContainers(o, counterpart *object) {
	path := []string{"spec", "template", "spec", "containers"}
	own, other := subtrees(o.Object, path...), subtrees(counterpart.Object, path...)
	has := func(containers []tree, like tree) bool {
		return slices.ContainsFunc(containers, func(c tree) bool { return text(c, "name") == text(like, "name") })
	}
	for i := range min(len(own), len(other)) {
		if !has(other, own[i]) && !has(own, other[i]) {
			own[i]["name"] = other[i]["name"]
		}
	}
}
