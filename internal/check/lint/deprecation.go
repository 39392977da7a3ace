package lint

import (
	"encoding/json"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/Masterminds/semver/v3"
	"go.yaml.in/yaml/v3"

	"github.com/midflight-dev/midflight/internal/chart"
	"github.com/midflight-dev/midflight/scenarios"
)

type deprecation = scenarios.Deprecation

var (
	saysDeprecated = regexp.MustCompile(`(?i)deprecat|will be removed`)
	saysWhatNext   = regexp.MustCompile(`(?i)\b(use|instead|replace\w*|in favou?r of|moved? to|renamed|` +
		`superseded|migrate to|no (effect|alternative|successor)|no longer|ignored|unused|not used)\b`)
)

// checkNotice judges the removal of something by the old release's words on it and by the scenario's list.
// It reports whether there was due notice.
func (c *comparison) checkNotice(at place, words string, subject func(deprecation) string, name string) bool {
	old, next, known := c.lines()
	fault := "The old release had no notice that it would go."
	switch {
	case !saysDeprecated.MatchString(words):
	case !saysWhatNext.MatchString(words):
		fault = "Its notice neither names a replacement nor says that there is none."
	case known && old.compare(next) >= 0:
		fault = "It goes in a patch release, and should stay until the next minor."
	default:
		fault = ""
	}
	for _, notice := range c.Settings.Deprecations {
		since, err := semver.NewVersion(notice.Since)
		listed := subject(notice)
		if err != nil || fault == "" || listed == "" || !strings.HasPrefix(name+".", listed+".") {
			continue
		}
		// A notice that came in a patch was not there for the whole of its line.
		if lines := c.minorsBetween(lineOf(since), next); !known || lines > 1 || (lines == 1 && since.Patch() == 0) {
			fault = ""
		} else {
			fault = "Its notice dates from " + notice.Since + ", which is less than one full minor."
		}
	}
	if fault == "" {
		c.find(removedAfterNotice, notes, at, "", "It is gone from the candidate, after due notice.")
	} else {
		c.find(removedWithoutNotice, warns, at,
			"Keep it for one more minor, with a notice that names its replacement or says that there is none.",
			"It is gone from the candidate. %s", fault)
	}
	return fault == ""
}

// valueNotices are a chart's words on its values: the comments in values.yaml, and the descriptions in its schema.
type valueNotices struct {
	values *yaml.Node
	schema tree
}

func newValueNotices(chart *chart.Chart) *valueNotices {
	files, notices := chart.Files(), &valueNotices{values: &yaml.Node{}}
	var document yaml.Node
	// A file that is absent or unreadable has no notices.
	if yaml.Unmarshal(files["values.yaml"], &document) == nil && len(document.Content) > 0 {
		notices.values = document.Content[0]
	}
	_ = json.Unmarshal(files["values.schema.json"], &notices.schema)
	return notices
}

// of returns the nearest notice on a value or on one above it.
func (n *valueNotices) of(path []string) (notice string) {
	node, schema := n.values, n.schema
	for _, key := range path {
		schema = subtree(schema, "properties", key)
		words, child := text(schema, "description"), &yaml.Node{}
		if schema["deprecated"] == true {
			words += " deprecated"
		}
		for i := 0; node.Kind == yaml.MappingNode && i+1 < len(node.Content); i += 2 {
			if name := node.Content[i]; name.Value == key {
				child = node.Content[i+1]
				words = strings.Join([]string{words, name.HeadComment, name.LineComment, child.LineComment}, " ")
			}
		}
		node = child
		if saysDeprecated.MatchString(words) {
			notice = words
		}
	}
	return notice
}

var flagName = regexp.MustCompile(`^--?[A-Za-z][-\w.]+`)

// flags gives the place of each flag that the release passes to a long-running container. A flag's value is never read.
func (m *manifests) flags() map[string]place {
	all := map[string]place{}
	for _, w := range m.longRunning() {
		for _, container := range w.lastingContainers() {
			for _, word := range slices.Concat(container.Command, container.Args) {
				if name := flagName.FindString(word); name != "" && (name == word || word[len(name)] == '=') {
					all[w.label+" "+container.Name+" "+name] = w.inContainer(container.Name, "args["+name+"]")
				}
			}
		}
	}
	return all
}

func (c *comparison) checkFlags() {
	old, next := c.old.flags(), c.next.flags()
	var templates strings.Builder
	for path, content := range c.To.Chart.Files() {
		if strings.Contains(path, "templates/") {
			templates.Write(content)
		}
	}
	comments := strings.Split(string(c.From.Chart.Files()["values.yaml"]), "\n")
	for _, key := range slices.Sorted(maps.Keys(old)) {
		name := key[strings.LastIndex(key, " ")+1:]
		_, passed := next[key]
		stays := slices.ContainsFunc(c.next.workloads, func(w *workload) bool { return w.label == old[key].object })
		if passed || !stays {
			continue
		}
		// A flag that a template still has is only switched off.
		named := regexp.MustCompile(`(?i)` + regexp.QuoteMeta(name) + `([^-\w.]|\.?$|\.\s)`)
		if named.MatchString(templates.String()) {
			continue
		}
		notices := slices.DeleteFunc(slices.Clone(comments), func(line string) bool { return !named.MatchString(line) })
		c.checkNotice(old[key], strings.Join(notices, " "), func(d deprecation) string { return d.Flag }, name)
	}
}
