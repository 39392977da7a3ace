package lint

import (
	"regexp"
	"slices"
	"strings"

	"sigs.k8s.io/yaml"

	"github.com/midflight-dev/midflight/internal/chart"
)

// reader knows which values a chart's templates read, as far as their text shows.
type reader struct {
	defaults tree
	// named holds each path written after .Values, with the paths above it. Those in handed end such a path,
	// and those in whole are also dumped or ranged over.
	named, handed, whole map[string]bool
	// words are the keys that are reached some other way: through with, a variable, index or dig.
	words map[string]bool
	// foreign are the top keys that subcharts read.
	foreign []string
}

var (
	templateAction = regexp.MustCompile(`(?s)\{\{.*?\}\}`)
	valuesPath     = regexp.MustCompile(`\.Values((?:\)?\.\w+)*)`)
	looseKey       = regexp.MustCompile(`\.(\w+)|"([^"\s]+)"`)
	takesWhole     = regexp.MustCompile(`\b(toYaml|toJson|toPrettyJson|toRawJson|toToml|` +
		`range|include|template|merge\w*|mustMerge\w*|omit|deepCopy)\b`)
	takesDot  = regexp.MustCompile(`\b(toYaml|toJson|range|include|omit)\b.*\s\.[\s)|}]|\s\.\s*\|\s*to(Yaml|Json)`)
	onlyTests = regexp.MustCompile(`^\{\{-?\s*(else\s+)?if\b`)
)

func newReader(chart *chart.Chart) *reader {
	r := &reader{
		defaults: chart.Defaults(), foreign: []string{"tags"},
		named: map[string]bool{}, handed: map[string]bool{}, whole: map[string]bool{}, words: map[string]bool{},
	}
	for path, content := range chart.Files() {
		switch parts := strings.Split(path, "/"); {
		case parts[0] == "templates":
			r.scan(string(content))
		case parts[0] == "charts" && len(parts) > 1:
			r.foreign = append(r.foreign, "global", parts[1])
		case path == "Chart.yaml" || path == "requirements.yaml":
			var metadata struct {
				Dependencies []struct{ Name, Alias, Condition string }
			}
			_ = yaml.Unmarshal(content, &metadata) // Helm has loaded it
			for _, dependency := range metadata.Dependencies {
				r.foreign = append(r.foreign, dependency.Name, dependency.Alias)
				r.scan("{{ if .Values." + strings.ReplaceAll(dependency.Condition, ",", " .Values.") + " }}")
			}
		}
	}
	return r
}

func (r *reader) scan(template string) {
	actions := templateAction.FindAllString(template, -1)
	for i, action := range actions {
		for _, match := range valuesPath.FindAllStringSubmatch(action, -1) {
			path := strings.TrimPrefix(strings.ReplaceAll(match[1], ")", ""), ".")
			for at := len(path); at > 0; at = strings.LastIndex(path[:at], ".") {
				r.named[path[:at]] = true
			}
			r.handed[path] = true
			// In "with .Values.x", it is the next action that shows what becomes of it.
			dumped := takesWhole.MatchString(action) ||
				(strings.Contains(action, "with ") && i+1 < len(actions) && takesDot.MatchString(actions[i+1]))
			r.whole[path] = r.whole[path] || (dumped && path != "" && !onlyTests.MatchString(action))
		}
		for _, match := range looseKey.FindAllStringSubmatch(valuesPath.ReplaceAllString(action, ""), -1) {
			r.words[match[1]+match[2]] = true
		}
	}
}

// surelyReads reports whether a template names the value, or takes all that is under one of its parents.
func (r *reader) surelyReads(path []string) bool {
	for end := 1; end < len(path); end++ {
		if r.whole[strings.Join(path[:end], ".")] {
			return true
		}
	}
	return r.named[strings.Join(path, ".")]
}

// mayRead errs towards yes, so that a value is called gone only if nothing could reach it.
func (r *reader) mayRead(path []string) bool {
	_, hasDefault := subtree(r.defaults, path[:len(path)-1]...)[path[len(path)-1]]
	if hasDefault || r.surelyReads(path) || slices.Contains(r.foreign, path[0]) {
		return true
	}
	for end := range path {
		above := path[:end]
		value, has := subtree(r.defaults, path[:max(0, end-1)]...)[path[max(0, end-1)]]
		if below, isTree := value.(tree); end > 0 && has && (value == nil || (isTree && len(below) == 0)) {
			return true // An empty map invites any key.
		}
		if r.handed[strings.Join(above, ".")] && !slices.ContainsFunc(path[end:], func(key string) bool {
			return !r.words[key]
		}) {
			return true
		}
	}
	return false
}
