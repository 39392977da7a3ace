package main

import (
	"context"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/midflight-dev/midflight/internal/judge"
	"github.com/midflight-dev/midflight/internal/spoiler"
	"github.com/midflight-dev/midflight/results"
)

const asCommand = "MIDFLIGHT_TEST_AS_COMMAND"

// inProcess is midflight in a process of its own, after some shell.
func inProcess(t *testing.T, shell string, args ...string) *exec.Cmd {
	command := exec.CommandContext(t.Context(), "sh",
		append([]string{"-c", shell + `; exec "$@"`, "sh", os.Args[0]}, args...)...)
	command.Env = append(os.Environ(), asCommand+"=1")
	return command
}

func TestMain(m *testing.M) {
	if os.Getenv(asCommand) != "" {
		main()
	}
	os.Exit(m.Run())
}

func judgeDir(t *testing.T, path string) results.Result {
	t.Helper()
	dir, err := results.Open(path)
	if err != nil {
		t.Fatal(err)
	}
	return judge.Judge(dir).Result
}

// savedSoFar counts the requests that a run under way has written.
func savedSoFar(path string) int64 {
	dir, err := results.Open(path)
	if err != nil {
		return 0
	}
	return judge.Judge(dir).Result.Streams[0].Scheduled
}

func TestAKilledRunIsInconclusiveUnlessItHadFailed(t *testing.T) {
	for every, want := range map[int]results.Verdict{1_000_000: results.Inconclusive, 10: results.Fail} {
		server, out := startSpoiler(t, every, spoiler.BareError), t.TempDir()
		command := inProcess(t, ":", "load", server.URL, "--rate", "100", "--duration", "1m", "--out", out)
		if err := command.Start(); err != nil {
			t.Fatal(err)
		}
		for deadline := time.Now().Add(time.Minute); savedSoFar(out) < 100 && time.Now().Before(deadline); {
			time.Sleep(100 * time.Millisecond)
		}
		if err := command.Process.Kill(); err != nil || command.Wait() == nil {
			t.Fatal("it was not killed: ", err)
		}
		if result := judgeDir(t, out); result.Verdict != want || result.Streams[0].Scheduled < 100 {
			t.Errorf("got %s with %+v, of %d requests; want %s",
				result.Verdict, result.Streams[0].Ledger, server.Tally().Requests, want)
		}
	}
}

// A limit on the size of a file fails a write partway, as a full disk does.
func TestAFullDiskEndsTheRunAndLeavesItReadable(t *testing.T) {
	server, out := startSpoiler(t, 1_000_000, spoiler.BareError), t.TempDir()
	command := inProcess(t, "ulimit -f 8", "load", server.URL, "--rate", "300", "--duration", "10m", "--out", out)
	said, _ := command.CombinedOutput() // the exit code is checked
	if code := command.ProcessState.ExitCode(); code != exitInconclusive ||
		!strings.Contains(string(said), "file too large") {
		t.Errorf("it exited %d:\n%s", code, said)
	}
	if result := judgeDir(t, out); result.Verdict != results.Inconclusive || result.Streams[0].OK == 0 {
		t.Errorf("got %s with %+v", result.Verdict, result.Streams[0].Ledger)
	}
}

func TestMetricsShowTheLiveCounts(t *testing.T) {
	taken, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	server, out := startSpoiler(t, 2, spoiler.BareError), filepath.Join(t.TempDir(), "run")
	args := []string{"load", server.URL, "--duration", "1m", "--metrics", taken.Addr().String(), "--out", out}
	if code, _, stderr := midflight(t.Context(), args...); code != exitBadInput ||
		!strings.Contains(stderr, "--metrics") || results.HoldsRun(out) {
		t.Errorf("with the port taken it exited %d: %s", code, stderr)
	}
	taken.Close()
	ctx, stop := context.WithCancel(t.Context())
	ended := make(chan struct{})
	go func() { defer close(ended); midflight(ctx, args...) }()
	defer func() { stop(); <-ended }()
	var page []byte
	someFailed := regexp.MustCompile(`midflight_requests_total\{class="unattributed",stream="load"\} [1-9]`)
	for !someFailed.Match(page) {
		select {
		case <-ended:
			t.Fatalf("no failure was ever shown:\n%s", page)
		case <-time.After(20 * time.Millisecond):
		}
		if response, err := http.Get("http://" + taken.Addr().String() + "/metrics"); err == nil {
			page, _ = io.ReadAll(response.Body)
			response.Body.Close()
		}
	}
	for _, want := range []string{
		`midflight_requests_total{class="transport",stream="load"} 0`, `midflight_phase{phase="load"} 1`,
	} {
		if !strings.Contains(string(page), want) {
			t.Errorf("no %s in:\n%s", want, page)
		}
	}
}
