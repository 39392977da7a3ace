package remedy

import (
	"encoding/json"
	"maps"
	"path"
	"reflect"
	"regexp"
	"slices"
	"strings"

	"sigs.k8s.io/yaml"

	"github.com/midflight-dev/midflight/internal/patch"
)

// edit is one key or item that comes, goes or changes, at the highest level at which that is so.
type edit struct {
	parent, step string
	was, now     any
	// siblings are the steps that the parent has already.
	siblings []string
}

func editsOf(parent string, was, now any) (edits []edit) {
	before, _ := patch.Children(was)
	after, _ := patch.Children(now)
	both := maps.Clone(before)
	maps.Copy(both, after)
	for _, step := range slices.Sorted(maps.Keys(both)) {
		old, wasBranch := patch.Children(before[step])
		_, isBranch := patch.Children(after[step])
		switch {
		case reflect.DeepEqual(before[step], after[step]):
		case wasBranch && isBranch && len(old) > 0:
			edits = append(edits, editsOf(step, before[step], after[step])...)
		default:
			edits = append(edits, edit{parent, step, before[step], after[step], slices.Sorted(maps.Keys(before))})
		}
	}
	return edits
}

// templateChanges returns the drafts that each make one edit at one place in the object's template, or in a partial.
// A template is no YAML, so every place that looks right is offered, and the render decides.
func (g *goal) templateChanges(d draft) (drafts []draft) {
	files, edits := d.chart.Files(), editsOf("", g.from.Object, g.to.Object)
	partials := slices.DeleteFunc(slices.Sorted(maps.Keys(files)), func(name string) bool {
		return !strings.HasPrefix(path.Base(name), "_")
	})
	for _, name := range append([]string{g.source}, partials...) {
		t := template(slices.Collect(strings.Lines(string(files[name]))))
		for _, e := range edits {
			for _, text := range t.edited(e) {
				changed := d
				changed.chart = d.chart.WithFile(name, []byte(text))
				drafts = append(drafts, changed)
			}
		}
	}
	return drafts
}

// template is the lines of one, each with its line break.
type template []string

func (t template) edited(e edit) (texts []string) {
	if e.was == nil {
		return append(t.inserted(e), t.replaced(`(\b`+regexp.QuoteMeta(e.parent)+`: *\{)([^{])`, flow(e)+", ")...)
	}
	const scalar = `(?:"[^"\n]*"|'[^'\n]*'|\{\{.*?\}\}|[^\s,{}\[\]]+)`
	if _, isList := e.now.([]any); e.now != nil && !isList {
		value, _ := json.Marshal(e.now) // It came from JSON.
		texts = t.replaced(`((?:^|[\s{"])`+regexp.QuoteMeta(e.step)+`"?: +)`+scalar+`()`, string(value))
	}
	if e.now == nil {
		entry := regexp.QuoteMeta(e.step) + `: +` + scalar
		texts = slices.Concat(t.replaced(`(), *`+entry+`()`, ""), t.replaced(`(\{ *)`+entry+`,? *()`, ""))
	}
	for _, at := range t.linesOf(e.step) {
		texts = append(texts, t.spliced(at, t.endOfBlock(at), e))
	}
	return texts
}

// bestNeighbours are keys that a template seldom makes conditional.
var bestNeighbours = []string{"image", "containers", "selector", "template"}

func (t template) inserted(e edit) (texts []string) {
	neighbours := slices.DeleteFunc(slices.Clone(bestNeighbours), func(key string) bool {
		return !slices.Contains(e.siblings, key)
	})
	_, isItem := itemName(e.step)
	for _, sibling := range append(neighbours, e.siblings...) {
		for _, at := range t.linesOf(sibling) {
			if isItem || !strings.HasPrefix(strings.TrimSpace(t[at]), "-") {
				texts = append(texts, t.spliced(at, at, e))
			}
		}
	}
	return texts
}

// linesOf finds the lines that begin a key, or an item with a name.
func (t template) linesOf(step string) (found []int) {
	name, isItem := itemName(step)
	pattern := `^\s*(- )?"?` + regexp.QuoteMeta(name) + `"?:`
	if isItem {
		pattern = `^\s*- \{? *name: *["']?(` + regexp.QuoteMeta(name) + `\b|\{\{)`
	}
	begins := regexp.MustCompile(pattern)
	for at, line := range t {
		if begins.MatchString(line) {
			found = append(found, at)
		}
	}
	return found
}

func indentOf(line string) string { return line[:len(line)-len(strings.TrimLeft(line, " "))] }

// endOfBlock is the line after all that belongs to a key or an item.
func (t template) endOfBlock(at int) int {
	indent, isItem := indentOf(t[at]), strings.HasPrefix(strings.TrimSpace(t[at]), "-")
	end := at + 1
	for end < len(t) && (len(indentOf(t[end])) > len(indent) || (!isItem && strings.HasPrefix(t[end], indent+"- "))) {
		end++
	}
	return end
}

// spliced puts the edit's new YAML, if it has any, in place of some lines.
func (t template) spliced(from, to int, e edit) string {
	var value any = patch.Tree{e.step: e.now}
	if _, isItem := itemName(e.step); isItem {
		value = []any{e.now}
	}
	lineBreak := "\n"
	if strings.HasSuffix(t[from], "\r\n") {
		lineBreak = "\r\n"
	}
	var lines []string
	if e.now != nil {
		text, _ := yaml.Marshal(value) // It came from JSON.
		for line := range strings.Lines(string(text)) {
			lines = append(lines, indentOf(t[from])+strings.TrimSuffix(line, "\n")+lineBreak)
		}
	}
	return strings.Join(slices.Concat(t[:from], lines, t[to:]), "")
}

// replaced puts a text between the two groups of a pattern, at each of its matches in turn.
func (t template) replaced(pattern, text string) (texts []string) {
	whole := strings.Join(t, "")
	for _, at := range regexp.MustCompile("(?m)"+pattern).FindAllStringSubmatchIndex(whole, -1) {
		texts = append(texts, whole[:at[3]]+text+whole[at[4]:])
	}
	return texts
}

// flow writes the edit's key and value for a mapping in braces.
func flow(e edit) string {
	value, _ := json.Marshal(e.now) // It came from JSON.
	return e.step + ": " + string(value)
}
