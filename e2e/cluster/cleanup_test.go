package cluster

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"testing"

	"github.com/midflight-dev/midflight/clusters"
)

const childVariable = "MIDFLIGHT_TEST_CREATE_AND_WAIT"

var clusterName = regexp.MustCompile(`cluster (midflight-\w+)`)

func TestMain(m *testing.M) {
	if os.Getenv(childVariable) == "" {
		os.Exit(m.Run())
	}
	_, err := clusters.Create(context.Background(), clusters.Config{Progress: func(stage string) { fmt.Println(stage) }})
	fmt.Println("Create returned:", err)
}

// awaitProcess returns once a process on this host has text among its arguments, or none has.
func awaitProcess(t *testing.T, text string, present bool) {
	t.Helper()
	eventually(t, func() error {
		all, err := exec.Command("ps", "-A", "-ww", "-o", "args=").Output()
		if err == nil && strings.Contains(string(all), text) != present {
			err = fmt.Errorf("waiting for the presence of a process with %q to be %t", text, present)
		}
		return err
	})
}

func wantNothingLeft(t *testing.T, name, temp string) {
	t.Helper()
	if files, err := os.ReadDir(temp); err != nil || len(files) > 0 {
		t.Errorf("temporary files are left: %v, %v", files, err)
	}
	if left := containersOf(t, name); left != "" {
		t.Errorf("containers are left: %s", left)
	}
}

// The kill falls at the worst moment: the engine has been asked for a container that it does not list yet.
func TestKilledDuringCreate(t *testing.T) {
	temp := t.TempDir()
	child := exec.CommandContext(t.Context(), os.Args[0])
	child.Env = append(os.Environ(), childVariable+"=1", "TMPDIR="+temp)
	stdout, err := child.StdoutPipe()
	must(t, err)
	must(t, child.Start())
	var said string
	for lines := bufio.NewScanner(stdout); !clusterName.MatchString(said); said += lines.Text() + "\n" {
		if !lines.Scan() {
			t.Fatalf("the child made no cluster: %s", said)
		}
	}
	name := clusterName.FindStringSubmatch(said)[1]
	awaitProcess(t, "run --name "+name, true)
	must(t, child.Process.Kill())
	_ = child.Wait()

	awaitProcess(t, name, false) // neither the engine's client nor the watchdog
	wantNothingLeft(t, name, temp)
}

func TestCancelledDuringCreate(t *testing.T) {
	temp := t.TempDir()
	t.Setenv("TMPDIR", temp)
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	var name string
	_, err := clusters.Create(ctx, clusters.Config{Progress: func(stage string) {
		if match := clusterName.FindStringSubmatch(stage); match != nil {
			name = match[1]
			cancel()
		}
	}})
	if !errors.Is(err, context.Canceled) || name == "" {
		t.Fatalf("got %v", err)
	}
	wantNothingLeft(t, name, temp)
	awaitProcess(t, name, false)
}
