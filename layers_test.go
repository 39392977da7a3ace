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
	inside("redact", "yamllimit", "marker", "interrupt", "plain", "suggest", "spoiler", "download", "faults/catalogue",
		"judge/units", "quiet", "kube/podexec"),
	append(inside("helmvalues", "git", "goimage", "kube/apply", "kube/standin", "kube/sweep"),
		".", "results", "scenarios/reference/app", "scenarios/reference/operator", "scenarios/fission/runtime"),
	append(inside("judge/timeline", "chart", "kube/observe", "kube/kubetest", "load/agentimage", "patch"),
		"scenarios", "traffic", "clusters"),
	inside("judge/tally", "deploy", "faults", "starter", "check/state", "check/sqlschema", "experiment/explore",
		"load/agent", "load/agentjob", "load/probes", "load/policy", "load/ingress"),
	inside("judge/cause", "deploy/helmsdk", "deploy/command", "load/agent/program"),
	inside("judge/budget", "deploy/helm3", "deploy/helm4"),
	inside("judge", "deploy/helm"),
	inside("report"),
	inside("check/lint", "recording"),
	inside("plan"),
	inside("load", "check/stored", "oneshot", "remedy"),
	inside("engine"),
	inside("experiment"),
	{"harness", "cmd/midflight"},
}

// users gives the only packages that may import each heavy library.
var users = map[string][]string{
	"helm.sh/helm":              inside("chart", "helmvalues", "deploy/helm3", "deploy/helm4"),
	"sigs.k8s.io/kind":          {"clusters"},
	"github.com/spf13/cobra":    {"cmd/midflight"},
	"github.com/tsenart/vegeta": {"traffic", "internal/report"},
	"k8s.io/client-go": append(inside("chart", "deploy/helm", "deploy/helm4", "deploy/helmsdk", "patch",
		"kube/apply", "kube/kubetest", "kube/observe",
		"kube/podexec", "kube/standin", "faults", "check/lint", "check/state", "check/sqlschema", "check/stored",
		"kube/sweep", "load/agentjob", "load/policy", "plan", "engine"), "clusters", "scenarios/reference/operator"),
}

func inside(packages ...string) (paths []string) {
	for _, name := range packages {
		paths = append(paths, "internal/"+name)
	}
	return paths
}

func rowOf(pkg string) int {
	return slices.IndexFunc(rows, func(row []string) bool { return slices.Contains(row, pkg) })
}

func TestImportsPointDownwards(t *testing.T) {
	err := filepath.WalkDir(".", func(path string, entry fs.DirEntry, err error) error {
		if err != nil || path == "." {
			return err
		}
		isHidden := strings.ContainsAny(entry.Name()[:1], "._")
		switch {
		case entry.IsDir() && (isHidden || entry.Name() == "testdata" || path == "e2e"):
			return filepath.SkipDir
		case strings.HasSuffix(path, ".go") && !strings.HasSuffix(path, "_test.go"):
			checkImports(t, path)
		}
		return nil
	})
	if err != nil {
		t.Fatal(err)
	}
}

func checkImports(t *testing.T, path string) {
	pkg := filepath.ToSlash(filepath.Dir(path))
	file, err := parser.ParseFile(token.NewFileSet(), path, nil, parser.ImportsOnly)
	if err != nil || rowOf(pkg) < 0 {
		t.Errorf("%s is in no row, or does not parse: %v", path, err)
		return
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
}
