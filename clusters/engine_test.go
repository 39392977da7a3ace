package clusters

import (
	"context"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"al.essio.dev/pkg/shellescape"
)

// fakeDocker leaves nothing on PATH but a few tools and a docker that runs the given shell cases, in the folder returned.
func fakeDocker(t *testing.T, cases string) string {
	t.Helper()
	dir := t.TempDir()
	for _, tool := range []string{"rm", "sleep", "cat"} {
		path, err := exec.LookPath(tool)
		must(t, err)
		must(t, os.Symlink(path, filepath.Join(dir, tool)))
	}
	script := "#!/bin/sh\ncd " + shellescape.Quote(dir) + "\ncase $1 in\n-v) echo 'Docker version 26' ;;\n" + cases + "\nesac\n"
	must(t, os.WriteFile(filepath.Join(dir, "docker"), []byte(script), 0o755))
	t.Setenv("PATH", dir)
	return dir
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

func TestDoctor(t *testing.T) {
	for name, test := range map[string]struct {
		cases, check, detail string
		ok                   bool
	}{
		"no engine":   {"", "container engine", "none of docker", false},
		"stopped":     {"*) echo 'is the daemon running?' >&2; exit 1 ;;", "container engine", "is the daemon running?", false},
		"present":     {"manifest) exit 1 ;;", "node image", "node:1 is present", true},
		"pullable":    {"image) exit 1 ;;", "node image", "can be pulled", true},
		"unreachable": {"image|manifest) echo 'no such host' >&2; exit 1 ;;", "node image", "no such host", false},
	} {
		t.Run(name, func(t *testing.T) {
			if test.cases == "" {
				t.Setenv("PATH", t.TempDir())
			} else {
				fakeDocker(t, test.cases)
			}
			checks := Doctor(t.Context(), Config{NodeImage: "node:1"})
			for _, check := range checks {
				if check.Name == test.check && check.OK == test.ok && strings.Contains(check.Detail, test.detail) && (check.Fix == "") == test.ok {
					return
				}
			}
			t.Errorf("got %+v", checks)
		})
	}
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
	_, err := Create(ctx, Config{NodeImage: "node:1", Progress: func(string) { time.AfterFunc(50*time.Millisecond, cancel) }})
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
				if text := c.Keep(); !strings.Contains(text, c.Kubeconfig()) || !strings.Contains(text, clusterLabel+"="+c.Info().Name) {
					t.Errorf("Keep said %q", text)
				}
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
