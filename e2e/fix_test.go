package e2e

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"al.essio.dev/pkg/shellescape"

	"github.com/midflight-dev/midflight/internal/remedy"
	"github.com/midflight-dev/midflight/results"
	"github.com/midflight-dev/midflight/scenarios"
)

// mendable are the planted defects that a chart can mend.
var mendable = []string{
	"catalogue/exit-before-deregistration", "catalogue/killed-at-deadline", "catalogue/ready-too-early",
	"catalogue/no-endpoints", "catalogue/backend-disrupted", "catalogue/capacity-collapse", "catalogue/version-skew",
	"catalogue/new-version-broken", "catalogue/late-crash", "catalogue/grpc-status", "catalogue/session-lost",
	"catalogue/tcp-refused", "catalogue/command-fails", "catalogue/migration-not-finished",
	"pitfalls/candidate-drops-drain", "pitfalls/hook-pod-in-service", "pitfalls/sidecar-exits-first",
	"pitfalls/service-port-renumbered",
}

func readJSON[T any](t *testing.T, path string) (read T) {
	t.Helper()
	text, err := os.ReadFile(path)
	must(t, err)
	must(t, json.Unmarshal(text, &read))
	return read
}

func TestFixProvesAPatchThatPassesWhenAppliedByHand(t *testing.T) {
	if testing.Short() {
		t.Skip("make e2e runs it, and the demo fixes one defect")
	}
	t.Parallel()
	binary := install(t)
	for _, defect := range mendable {
		t.Run(defect, func(t *testing.T) {
			t.Parallel()
			in, out := installed{t, binary.dir}, runDir(t)
			scenario, leg, _ := strings.Cut(defect, "/")
			place := []string{"--kubeconfig", borrow(t.Context(), t, soundLeg(t, scenarios.Flags{})).Kubeconfig(), "--out"}
			run := append([]string{"run", "builtin:" + scenario, "--leg", leg, "--agents", "1"}, place...)
			in.run(1, append(run, out+"/red")...)
			t.Log(in.run(0, slices.Concat([]string{"fix", out + "/red"}, place, []string{out + "/fix"})...))
			record := readJSON[remedy.Record](t, out+"/fix/fix.json")
			if !record.Proved || record.Before == 0 || record.After != 0 || record.Reruns < record.Needed {
				t.Errorf("fix.json is %+v", record)
			}
			for _, advised := range record.Patches {
				if advised.File == remedy.ManifestsFile && advised.Unset == "" {
					t.Errorf("a patch is in none of the user's terms: %s", advised.Patch)
				}
			}
			in.run(0, slices.Concat(run, []string{out + "/by-hand"}, applyByHand(t, out))...)
		})
	}
}

// applyByHand returns the flags that run copies of both charts with what fix wrote.
func applyByHand(t *testing.T, out string) (flags []string) {
	isThere := func(name string) bool {
		_, err := os.Stat(filepath.Join(out, "fix", name))
		return err == nil
	}
	if isThere(remedy.ManifestsFile) {
		flags = []string{"--helm", "3", "--post-renderer", kustomizer(t, filepath.Join(out, "fix", remedy.ManifestsFile))}
	}
	if isThere(remedy.ValuesFile) {
		flags = append(flags, "--values", filepath.Join(out, "fix", remedy.ValuesFile))
	}
	if !isThere(remedy.DiffFile) {
		return flags
	}
	releases := readJSON[results.Result](t, out+"/red/result.json").Releases
	for i, flag := range []string{"--from", "--to"} {
		chart := t.TempDir()
		must(t, os.CopyFS(chart, os.DirFS(releases[i].Source)))
		said, err := exec.Command("git", "-C", chart, "apply", filepath.Join(out, "fix", remedy.DiffFile)).CombinedOutput()
		if err != nil {
			t.Fatalf("%v: %s", err, said)
		}
		flags = append(flags, flag, chart)
	}
	return flags
}

// kustomizer writes a post-renderer that applies the patches.
func kustomizer(t *testing.T, patches string) string {
	const script = `#!/bin/sh -e
cd "$(mktemp -d "$0.XXXXXX")"
cat >all.yaml
cp %s patches.yaml
echo '{resources: [all.yaml], patches: [{path: patches.yaml}]}' >kustomization.yaml
%s build
`
	path := filepath.Join(t.TempDir(), "post-render")
	text := fmt.Sprintf(script, shellescape.Quote(patches), shellescape.Quote(tool(t, "kustomize")))
	must(t, os.WriteFile(path, []byte(text), 0o700))
	return path
}

func TestFixClaimsNoProofWhereOnlyTheAppCanChange(t *testing.T) {
	if testing.Short() {
		t.Skip("make e2e runs it")
	}
	t.Parallel()
	in, out := install(t), runDir(t)
	kubeconfig := borrow(t.Context(), t, soundLeg(t, scenarios.Flags{})).Kubeconfig()
	in.run(1, "run", "builtin:catalogue", "--leg", "keep-alive-not-drained", "--agents", "1",
		"--kubeconfig", kubeconfig, "--out", out+"/red")
	said := in.run(1, "fix", out+"/red", "--kubeconfig", kubeconfig, "--out", out+"/fix")
	wantText(t, said, "NOT PROVED")
	wantText(t, said, "Only the app can drain")
}
