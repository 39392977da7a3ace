package midflight_test

import (
	"cmp"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/midflight-dev/midflight/results"
	"github.com/midflight-dev/midflight/scenarios"
)

var (
	yamlBlock = regexp.MustCompile("(?s)```yaml\n(.*?)```")
	localLink = regexp.MustCompile(`\]\(([^)#:]*)(?:#([^)]+))?\)`)
	heading   = regexp.MustCompile(`(?m)^#+ (.*)$`)
	// GitHub leaves these out of a heading's anchor.
	notInAnchor = regexp.MustCompile(`[^\w -]`)
)

func TestTheDocsScenariosLoadAndTheirLinksLead(t *testing.T) {
	pages, err := filepath.Glob("docs/*.md")
	if err != nil || len(pages) == 0 {
		t.Fatal("there are no docs: ", err)
	}
	for _, page := range append(pages, "README.md", "CHANGELOG.md", "CONTRIBUTING.md") {
		checkScenarios(t, page)
		checkLinks(t, page)
	}
	// The YAML of these pages is Kubernetes'.
	pages, err = filepath.Glob("docs/*/*.md")
	if err != nil {
		t.Fatal(err)
	}
	for _, page := range pages {
		checkLinks(t, page)
	}
}

func checkScenarios(t *testing.T, page string) {
	for _, block := range yamlBlock.FindAllStringSubmatch(read(page), -1) {
		path := filepath.Join(t.TempDir(), "scenario.yaml")
		if err := os.WriteFile(path, []byte(block[1]), 0o600); err != nil {
			t.Fatal(err)
		}
		// A block may show only the keys that its page is about.
		flags := scenarios.Flags{NoLoad: true}
		if !strings.Contains("\n"+block[1], "\nto:") {
			flags.To = "./chart"
		}
		if _, err := scenarios.Load(path, flags); err != nil {
			t.Errorf("%s: %v\n%s", page, err, block[1])
		}
	}
}

func checkLinks(t *testing.T, page string) {
	for _, link := range localLink.FindAllStringSubmatch(read(page), -1) {
		target := filepath.Join(filepath.Dir(page), cmp.Or(link[1], filepath.Base(page)))
		if _, err := os.Stat(target); err != nil {
			t.Errorf("%s: %v", page, err)
		} else if link[2] != "" && !slices.Contains(anchorsOf(target), link[2]) {
			t.Errorf("%s: %s has no heading for #%s", page, target, link[2])
		}
	}
}

func anchorsOf(page string) (anchors []string) {
	for _, match := range heading.FindAllStringSubmatch(read(page), -1) {
		anchors = append(anchors, strings.ReplaceAll(notInAnchor.ReplaceAllString(strings.ToLower(match[1]), ""), " ", "-"))
	}
	return anchors
}

func TestEveryCauseHasAPage(t *testing.T) {
	for _, cause := range results.ChartCauses {
		page := "causes/" + string(cause) + ".md"
		if !strings.Contains(read("docs/"+page), "```yaml") || !strings.Contains(read("docs/causes.md"), page) {
			t.Errorf("docs/%s has no YAML, or docs/causes.md does not lead to it", page)
		}
	}
}
