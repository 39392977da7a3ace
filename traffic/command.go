package traffic

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"syscall"
	"time"

	vegeta "github.com/tsenart/vegeta/v12/lib"

	"github.com/midflight-dev/midflight/results"
)

const (
	// outputGrace is how long a process that a command left behind may hold its output open.
	outputGrace = 100 * time.Millisecond
	// signalledBase plus the signal is the exit code that a shell gives a command which was killed.
	signalledBase = 128
)

// Command is a program that is run in place of each request. Its exit code stands for the status, and what it prints
// on either output for the body.
type Command struct {
	Args []string
	// Env adds NAME=VALUE to this process's environment.
	Env []string
}

func (s Stream) commandWork() (Work, error) {
	if len(s.Command.Args) == 0 {
		return nil, errors.New("the command is empty")
	}
	exitsWell := classifier{expect: s.Expect, rules: s.Attribution, bodyNeeded: maxBodyKept}
	exitsWell.expect.Status = []int{0}
	return func(ctx context.Context, _ uint64) (sample results.Sample) {
		ctx, cancel := context.WithTimeout(ctx, s.timeout())
		defer cancel()
		var output head
		ended, err := s.Command.run(ctx, &output)
		switch {
		case ended == nil:
			markUnsent(&sample, results.CannotStart, err.Error())
		case ctx.Err() != nil && !ended.Exited():
			sample.Class = results.Transport
			sample.Failure = results.Failure{
				Kind: results.Timeout, Stage: results.Awaiting, Detail: clip(fmt.Sprintf("timed out %s", output)),
			}
		default:
			sample.Status = exitCode(ended)
			exit := &vegeta.Result{Code: uint16(sample.Status), Body: output}
			sample.Class, sample.Failure = exitsWell.classify(exit, true, "")
			if sample.Failure.Kind == results.WrongStatus {
				sample.Failure.Kind = results.WrongExit
			}
		}
		return sample
	}, nil
}

// run returns no state if the command did not start.
func (c *Command) run(ctx context.Context, output *head) (*os.ProcessState, error) {
	command := exec.CommandContext(ctx, c.Args[0], c.Args[1:]...)
	command.Env, command.Stdout, command.Stderr = append(os.Environ(), c.Env...), output, output
	// A shell's children would outlive it, so the whole group is ended.
	command.SysProcAttr, command.WaitDelay = &syscall.SysProcAttr{Setpgid: true}, outputGrace
	command.Cancel = func() error { return syscall.Kill(-command.Process.Pid, syscall.SIGKILL) }
	err := command.Run()
	return command.ProcessState, err
}

func exitCode(ended *os.ProcessState) int {
	if status := ended.Sys().(syscall.WaitStatus); status.Signaled() {
		return signalledBase + int(status.Signal())
	}
	return ended.ExitCode()
}

// head keeps as much of what is written to it as is ever matched.
type head []byte

func (h *head) Write(more []byte) (int, error) {
	*h = append(*h, more[:min(len(more), maxBodyKept-len(*h))]...)
	return len(more), nil
}
