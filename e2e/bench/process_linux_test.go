package bench

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sys/unix"
)

// splitCores gives half of them to the generators, and half to the server.
func splitCores(b *testing.B) (generator, server string) {
	b.Helper()
	var allowed unix.CPUSet
	if err := unix.SchedGetaffinity(0, &allowed); err != nil || allowed.Count() < 2 {
		b.Fatalf("this needs two cores, and has %d: %v", allowed.Count(), err)
	}
	var cores []string
	for core := 0; len(cores) < allowed.Count(); core++ {
		if allowed.IsSet(core) {
			cores = append(cores, strconv.Itoa(core))
		}
	}
	return strings.Join(cores[:len(cores)/2], ","), strings.Join(cores[len(cores)/2:], ",")
}

func pinned(b *testing.B, cores string, args ...string) *exec.Cmd {
	command := exec.CommandContext(b.Context(), "taskset", append([]string{"--cpu-list", cores}, args...)...)
	command.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	return command
}

// cost is what a whole process took.
type cost struct {
	wall, cpu time.Duration
	peakMB    float64
	output    string
}

var highWater = regexp.MustCompile(`VmHWM:\s+(\d+) kB`)

// measure runs a command, which must exit with 0 or one of the codes.
func measure(command *exec.Cmd, codes ...int) (c cost, err error) {
	var output, stderr bytes.Buffer
	command.Stdout, command.Stderr = &output, &stderr
	began := time.Now()
	if err := command.Start(); err != nil {
		return c, err
	}
	ended := make(chan error)
	go func() { ended <- command.Wait() }()
	// The peak that wait4 gives would start at this process's own.
	for running := true; running; {
		select {
		case err = <-ended:
			running = false
		case <-time.After(10 * time.Millisecond):
			status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", command.Process.Pid)) // it may just have ended
			if found := highWater.FindSubmatch(status); found != nil {
				kB, _ := strconv.Atoi(string(found[1]))
				c.peakMB = float64(kB) * 1024 / 1e6
			}
		}
	}
	c.wall, c.output = time.Since(began), output.String()
	c.cpu = command.ProcessState.UserTime() + command.ProcessState.SystemTime()
	exit, exited := errors.AsType[*exec.ExitError](err)
	if err != nil && (!exited || !slices.Contains(codes, exit.ExitCode())) {
		return c, fmt.Errorf("%s: %w\n%s%s", command, err, &output, &stderr)
	}
	return c, nil
}
