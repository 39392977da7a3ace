package clusters

import (
	"context"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"al.essio.dev/pkg/shellescape"
)

// fakeDocker leaves on PATH only a few tools, and a docker that runs the shell cases in the folder that it returns.
func fakeDocker(t *testing.T, cases string) string {
	t.Helper()
	dir := t.TempDir()
	for _, tool := range []string{"rm", "sleep", "cat"} {
		path, err := exec.LookPath(tool)
		must(t, err)
		must(t, os.Symlink(path, filepath.Join(dir, tool)))
	}
	script := "#!/bin/sh\ncd " + shellescape.Quote(dir) + "\n" +
		"case $1 in\n-v) echo 'Docker version 26' ;;\n" + cases + "\nesac\n"
	must(t, os.WriteFile(filepath.Join(dir, "docker"), []byte(script), 0o755))
	t.Setenv("PATH", dir)
	t.Setenv("KIND_EXPERIMENTAL_PROVIDER", "")
	return dir
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

func TestDoctor(t *testing.T) {
	pinned := "node:v1.37.0@sha256:" + strings.Repeat("0", 64)
	const movedTag = "image) exit 1 ;;\nmanifest) case $4 in *v1.37.0*) exit 1 ;; esac ;;"
	for name, test := range map[string]struct {
		cases, image, detail string
		ok                   bool
	}{
		"no engine":         {"", "node:1", "none of docker", false},
		"stopped":           {"*) echo 'is the daemon running?' >&2; exit 1 ;;", "node:1", "is the daemon running?", false},
		"present":           {"manifest) exit 1 ;;", "node:1", "node:1 is present", true},
		"pullable":          {"image) exit 1 ;;", "node:1", "can be pulled", true},
		"its tag has moved": {movedTag, pinned, "can be pulled", true},
		"unreachable":       {"image|manifest) echo 'no such host' >&2; exit 1 ;;", "node:1", "no such host", false},
		"cgroup v1":         {"info) echo 1 ;;", pinned, "has cgroup v1", false},
		"cgroup v1 in 1.34": {"info) echo 1 ;;", "node:v1.34.3", "1.34.3 accepts", true},
		"cgroup v2":         {"info) echo 2 ;;", pinned, "1.37.0 accepts", true},
	} {
		t.Run(name, func(t *testing.T) {
			fakeDocker(t, test.cases)
			if test.cases == "" {
				t.Setenv("PATH", t.TempDir())
			}
			checks := Doctor(t.Context(), Config{NodeImage: test.image})
			if !slices.ContainsFunc(checks, func(check Check) bool {
				return check.OK == test.ok && strings.Contains(check.Detail, test.detail) && (check.Fix == "") == test.ok
			}) {
				t.Errorf("got %+v", checks)
			}
		})
	}
}

func TestTheUserChoosesTheEngine(t *testing.T) {
	fakeDocker(t, "")
	t.Setenv("KIND_EXPERIMENTAL_PROVIDER", "podman")
	if chosen, err := detectEngine(t.Context()); chosen != "podman" {
		t.Errorf("got %q, %v", chosen, err)
	}
	t.Setenv("KIND_EXPERIMENTAL_PROVIDER", "podmen")
	_, err := detectEngine(t.Context())
	wantError(t, err, `KIND_EXPERIMENTAL_PROVIDER is "podmen"`)
}

func TestAnUnfitNodeImageIsRefusedBeforeAClusterIsMade(t *testing.T) {
	for _, test := range []struct{ cases, kubernetes, text string }{
		{"run) echo v1.35.0 ;;\ninfo) echo 1 ;;", "", "has cgroup v1"},
		{"run) echo v1.35.0 ;;", "1.34.3", "runs Kubernetes v1.35.0"},
		{"run) exit 1 ;;", "", "not a kind node image"},
	} {
		t.Run(test.text, func(t *testing.T) {
			fakeDocker(t, test.cases)
			_, err := Create(t.Context(), Config{NodeImage: "node:1", Kubernetes: test.kubernetes})
			wantError(t, err, test.text)
		})
	}
}

func TestAPullThatBreaksOffIsTriedAgain(t *testing.T) {
	fakeDocker(t, "image) exit 1 ;;\npull) [ -e tried ] || { : >tried; echo 'unexpected EOF' >&2; exit 1; } ;;")
	must(t, pullNodeImage(t.Context(), "docker", "node:1", Config{}))
}

func TestInotifyLimitsGrowWithNodes(t *testing.T) {
	files := map[string]string{inotifyInstancesFile: "128\n", inotifyWatchesFile: "8192\n"}
	for nodes, ok := range map[int]bool{1: true, 2: true, 3: false} {
		if checks := checkInotify(files, nodes); len(checks) != 2 || checks[0].OK != ok || checks[1].OK != ok {
			t.Errorf("%d nodes: %+v", nodes, checks)
		}
	}
}

func TestCreateNamesAnImageThatCannotBePulled(t *testing.T) {
	fakeDocker(t, "image|pull) echo 'manifest unknown' >&2; exit 1 ;;")
	_, err := Create(t.Context(), Config{NodeImage: "node:1"})
	wantError(t, err, "node:1 is not in the engine and cannot be pulled: docker pull: manifest unknown")
}

func TestCreateCanBeInterruptedWhilePulling(t *testing.T) {
	fakeDocker(t, "image) exit 1 ;;\npull) exec sleep 600 ;;")
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	interrupt := func(string) { time.AfterFunc(50*time.Millisecond, cancel) }
	_, err := Create(ctx, Config{NodeImage: "node:1", Progress: interrupt})
	if !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
}

func TestCreateLeavesANamesakeAlone(t *testing.T) {
	dir := fakeDocker(t, "run) echo v1.34.3 ;;\nps) echo theirs ;;\nrm) : >removed ;;")
	_, err := Create(t.Context(), Config{NodeImage: "node:1"})
	wantError(t, err, "another cluster has this name")
	if exists(filepath.Join(dir, "removed")) {
		t.Error("its containers were removed")
	}
}

// oneContainer is an engine whose only container is the file "node".
const oneContainer = "ps) : >asked; [ ! -e node ] || echo node ;;\nrm) rm node ;;"

func TestWatchdogWaitsForAContainerStillBeingMade(t *testing.T) {
	dir, folder := fakeDocker(t, oneContainer), t.TempDir()
	w, err := startWatchdog("docker", "midflight-test", folder, 1)
	must(t, err)
	w.release()
	eventually(t, func() error {
		_, err := os.Stat(filepath.Join(dir, "asked"))
		return err
	})
	must(t, os.WriteFile(filepath.Join(dir, "node"), nil, 0o644))
	<-w.done
	if exists(filepath.Join(dir, "node")) || exists(folder) {
		t.Error("the container or the folder is left")
	}
}

func TestDeleteAndKeep(t *testing.T) {
	for name, keep := range map[string]bool{"deleted": false, "kept": true} {
		t.Run(name, func(t *testing.T) {
			t.Setenv("TMPDIR", t.TempDir())
			node := filepath.Join(fakeDocker(t, oneContainer), "node")
			must(t, os.WriteFile(node, nil, 0o644))
			c, err := reserve("docker", Config{}.kindConfig(nil))
			must(t, err)
			watchdog := c.watchdog
			if keep {
				wantKeepToSayHow(t, c)
			}
			must(t, c.Delete())
			must(t, c.Delete())
			<-watchdog.done
			if exists(node) != keep || exists(c.folder) != keep {
				t.Errorf("container left: %t, folder left: %t", exists(node), exists(c.folder))
			}
		})
	}
}

func wantKeepToSayHow(t *testing.T, c *Cluster) {
	text := c.Keep()
	if !strings.Contains(text, c.Kubeconfig()) || !strings.Contains(text, clusterLabel+"="+c.Info().Name) {
		t.Errorf("Keep said %q", text)
	}
}
