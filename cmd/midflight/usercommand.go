package main

import (
	"context"
	"errors"
	"io"
	"os/exec"

	"github.com/midflight-dev/midflight/internal/interrupt"
)

// userCommand is the COMMAND of load. It stays in midflight's process group, so that it can read the terminal.
type userCommand struct {
	args      []string
	in        io.Reader
	out, errs io.Writer

	child  *interrupt.Child
	failed bool
}

func (u *userCommand) run(ctx context.Context) (err error) {
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	command := exec.Command(u.args[0], u.args[1:]...)
	command.Stdin, command.Stdout, command.Stderr = u.in, u.out, u.errs
	u.child, err = interrupt.Start(command)
	if err != nil {
		return err
	}
	err = u.child.Wait(ctx)
	u.failed = err != nil
	return err
}

// finish leaves what the command started, such as a restarted server, unless it was interrupted. That is decided
// last, since Ctrl-C or a closed pipe may end the command before midflight has heard of it.
func (u *userCommand) finish(ctx context.Context) {
	if u.child == nil {
		return
	}
	signalled := ctx.Err() != nil && !errors.Is(context.Cause(ctx), interrupt.ErrOutputClosed)
	if signalled || (u.failed && interrupt.OutputClosed()) {
		u.child.End()
	}
	u.child.Detach()
}
