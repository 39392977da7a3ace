package harness

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/midflight-dev/midflight/results"
	"github.com/midflight-dev/midflight/scenarios"
)

// notedT is a test that notes its failures in place of failing.
type notedT struct{ failures []string }

func (*notedT) Helper()                     {}
func (*notedT) Log(...any)                  {}
func (*notedT) Deadline() (time.Time, bool) { return time.Time{}, false }

func (n *notedT) Fatal(args ...any) {
	n.failures = append(n.failures, fmt.Sprint(args...))
	runtime.Goexit()
}

func (n *notedT) Run(_ string, test func(*notedT)) bool {
	done := make(chan struct{})
	go func() {
		defer close(done)
		test(n)
	}()
	<-done
	return len(n.failures) == 0
}

func failuresOfTest(flags scenarios.Flags, out string) string {
	noted := &notedT{}
	noted.Run("", func(t *notedT) { Test(t, "s.yaml", flags, Options{Out: out}) })
	return strings.Join(noted.failures, "\n")
}

// inTestProject enters a folder with a chart and a scenario of two legs. With no engine, each is inconclusive.
func inTestProject(t *testing.T, moreFiles map[string]string) {
	t.Setenv("PATH", "")
	t.Chdir(t.TempDir())
	moreFiles["s.yaml"] = "from: ./chart\nto: ./chart\ntargets: [web:80/]\nlegs: [{name: a}, {name: b}]\n"
	moreFiles["chart/Chart.yaml"] = "{apiVersion: v2, name: shop, version: 1.0.0}"
	moreFiles["chart/templates/web.yaml"] = "{apiVersion: v1, kind: Service, metadata: {name: web}, " +
		"spec: {selector: {app: web}, ports: [{port: 80}]}}"
	for path, text := range moreFiles {
		if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(path, []byte(text), 0o755); err != nil {
			t.Fatal(err)
		}
	}
}

func TestATestReplacesOnlyAnEarlierTestsRuns(t *testing.T) {
	inTestProject(t, map[string]string{"mine/a/report.md": "mine"})
	if got := failuresOfTest(scenarios.Flags{}, "mine"); !strings.Contains(got, "not an earlier run's") {
		t.Errorf("it failed with %q", got)
	}
	if text, _ := os.ReadFile("mine/a/report.md"); string(text) != "mine" {
		t.Error("the user's report is lost")
	}
	failuresOfTest(scenarios.Flags{}, "out")
	got := failuresOfTest(scenarios.Flags{Legs: []string{"a"}}, "out")
	if got != "the verdict is inconclusive" || !results.HoldsRun("out/a") || results.HoldsRun("out/b") {
		t.Errorf("the second test failed with %q, or did not replace the first", got)
	}
}

const asInterruptedTest = "MIDFLIGHT_TEST_INTERRUPTED"

// A signal stops every later leg of the process, so each case has a process of its own.
func TestASignalEndsATestAndLeavesNothing(t *testing.T) {
	if os.Getenv(asInterruptedTest) != "" {
		failures := failuresOfTest(scenarios.Flags{}, "out")
		fmt.Println("this goes to a closed pipe")
		if err := os.WriteFile("failures", []byte(failures), 0o600); err != nil {
			t.Fatal(err)
		}
		return
	}
	self, err := os.Executable()
	if err != nil {
		t.Fatal(err)
	}
	for _, signal := range []syscall.Signal{syscall.SIGINT, syscall.SIGTERM, syscall.SIGHUP, syscall.SIGPIPE} {
		// The engine is asked for once the run has begun, and this one answers with the signal.
		inTestProject(t, map[string]string{
			"bin/docker": fmt.Sprintf("#!/bin/sh\nkill -%d $PPID\nexec /bin/sleep 60\n", signal),
		})
		reader, writer, err := os.Pipe()
		if err != nil {
			t.Fatal(err)
		}
		reader.Close()
		bin, _ := filepath.Abs("bin")
		command := exec.Command(self, "-test.run", "^"+t.Name()+"$")
		command.Env, command.Stdout = append(os.Environ(), asInterruptedTest+"=1", "PATH="+bin), writer
		err = command.Run()
		writer.Close()
		failures, _ := os.ReadFile("failures")
		if err != nil || !strings.Contains(string(failures), "the run was interrupted") {
			t.Errorf("%s: the test ended with %v, having failed with %q", signal, err, failures)
		}
		if _, err := os.Stat("out/a/result.json"); err != nil || results.HoldsRun("out/b") {
			t.Errorf("%s: only the first leg should have run, and been judged: %v", signal, err)
		}
	}
}
