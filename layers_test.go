// Package midflight_test holds the rules of docs/architecture.md that the compiler does not.
package midflight_test

import (
	"go/parser"
	"go/token"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

const module = "github.com/midflight-dev/midflight/"

// rows lists the packages from the bottom up. One imports only from rows below its own.
var rows = [][]string{
	{"internal/redact", "internal/yamllimit", "internal/marker", "internal/interrupt"},
	{".", "results", "internal/kube/podexec", "internal/plain", "internal/helmvalues", "internal/suggest", "internal/goimage", "internal/spoiler",
		"scenarios/reference/app", "scenarios/reference/operator", "scenarios/fission/runtime"},
	{"scenarios", "internal/judge", "internal/load/agentimage"},
	{"traffic", "clusters", "internal/release", "internal/kube/observe", "internal/experiment/explore", "internal/report"},
	{"internal/faults", "internal/check/lint", "internal/starter", "internal/load/probes", "internal/check/state", "internal/check/sqlschema", "internal/load/agent", "internal/load/agentjob"},
	{"harness", "internal/load/agent/program"},
	{"cmd/midflight"},
}

// users gives the only packages that may import each heavy library.
var users = map[string][]string{
	"helm.sh/helm":              {"internal/release", "internal/helmvalues"},
	"sigs.k8s.io/kind":          {"clusters"},
	"github.com/spf13/cobra":    {"cmd/midflight"},
	"github.com/tsenart/vegeta": {"traffic", "internal/report"},
	"k8s.io/client-go":          {"clusters", "internal/release", "internal/kube/observe", "internal/faults", "internal/check/lint", "internal/check/state", "internal/check/sqlschema", "internal/kube/podexec", "internal/load/agentjob", "harness", "scenarios/reference/operator"},
}

func rowOf(pkg string) int {
	return slices.IndexFunc(rows, func(row []string) bool { return slices.Contains(row, pkg) })
}

func TestImportsPointDownwards(t *testing.T) {
	err := filepath.WalkDir(".", func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.IsDir() && path != "." && (strings.ContainsAny(entry.Name()[:1], "._") || entry.Name() == "testdata" || path == "e2e") {
			return filepath.SkipDir
		}
		if err != nil || !strings.HasSuffix(path, ".go") || strings.HasSuffix(path, "_test.go") {
			return err
		}
		pkg := filepath.ToSlash(filepath.Dir(path))
		file, err := parser.ParseFile(token.NewFileSet(), path, nil, parser.ImportsOnly)
		if err != nil || rowOf(pkg) < 0 {
			t.Errorf("%s is in no row, or does not parse: %v", path, err)
			return nil
		}
		for _, spec := range file.Imports {
			imported := strings.Trim(spec.Path.Value, `"`)
			if own, isOurs := strings.CutPrefix(imported, module); isOurs && rowOf(own) >= rowOf(pkg) {
				t.Errorf("%s imports %s, which is not below it", path, own)
			}
			for library, allowed := range users {
				if strings.HasPrefix(imported, library) && !slices.Contains(allowed, pkg) {
					t.Errorf("%s imports %s, which is for %v alone", path, imported, allowed)
				}
			}
		}
		return nil
	})
	if err != nil {
		t.Fatal(err)
	}
}
