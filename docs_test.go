package midflight_test

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/midflight-dev/midflight/scenarios"
)

var (
	yamlBlock = regexp.MustCompile("(?s)```yaml\n(.*?)```")
	localLink = regexp.MustCompile(`\]\(([^)#:]+)[)#]`)
)

func TestTheDocsScenariosLoadAndTheirLinksLead(t *testing.T) {
	pages, err := filepath.Glob("docs/*.md")
	if err != nil || len(pages) == 0 {
		t.Fatal("there are no docs: ", err)
	}
	for _, page := range append(pages, "README.md") {
		text, err := os.ReadFile(page)
		if err != nil {
			t.Fatal(err)
		}
		for _, block := range yamlBlock.FindAllStringSubmatch(string(text), -1) {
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
		for _, link := range localLink.FindAllStringSubmatch(string(text), -1) {
			if _, err := os.Stat(filepath.Join(filepath.Dir(page), link[1])); err != nil {
				t.Errorf("%s: %v", page, err)
			}
		}
	}
}
