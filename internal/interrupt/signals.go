// Package interrupt ends a program in good order: it turns signals and a closed pipe into the end of a context,
// and sees that no child process and no temporary folder is left.
package interrupt

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// ExitCode is that of a program that did not wait for its work or its clean-up. It means inconclusive.
const ExitCode = 3

// ErrOutputClosed is the cause when nobody reads standard output or standard error any more.
var ErrOutputClosed = errors.New("its output was closed")

// echoWindow is how soon a repeated signal is taken for a copy of the first. timeout(1), for one, sends each twice.
const echoWindow = 250 * time.Millisecond

// Watch returns a context that ends on SIGINT, SIGTERM or SIGHUP, or on a write to an output that has been closed.
// A second SIGINT, or a second SIGTERM, calls Exit. Stop gives the signals back.
func Watch(parent context.Context) (ctx context.Context, stop func()) {
	ctx, cancel := context.WithCancelCause(parent)
	// SIGPIPE is caught and not ignored, which children would inherit. It has a channel of its own because
	// every broken socket raises it too, and a burst of those must not crowd out another signal.
	signals, pipes := make(chan os.Signal, 4), make(chan os.Signal, 1)
	signal.Notify(signals, syscall.SIGINT, syscall.SIGTERM, syscall.SIGHUP)
	signal.Notify(pipes, syscall.SIGPIPE)
	stopping, stopped := make(chan struct{}), make(chan struct{})
	go func() {
		defer close(stopped)
		firstSeen := map[os.Signal]time.Time{}
		for {
			select {
			case <-stopping:
				return
			case <-pipes:
				if OutputClosed() {
					cancel(ErrOutputClosed)
				}
			case received := <-signals:
				cancel(fmt.Errorf("%s signal received", received))
				first, repeated := firstSeen[received]
				if !repeated {
					firstSeen[received] = time.Now()
				} else if received != syscall.SIGHUP && time.Since(first) > echoWindow {
					Exit()
				}
			}
		}
	}()
	return ctx, func() {
		signal.Stop(signals)
		// After an interrupt the caller has yet to report and to clean up, and the pipe may have gone with the signal.
		if ctx.Err() == nil {
			signal.Stop(pipes)
		}
		close(stopping)
		<-stopped
		cancel(nil)
	}
}

// OutputClosed reports whether standard output or standard error has lost its reader.
func OutputClosed() bool {
	outputs := []unix.PollFd{{Fd: 1, Events: unix.POLLOUT}, {Fd: 2, Events: unix.POLLOUT}}
	for {
		if _, err := unix.Poll(outputs, 0); !errors.Is(err, unix.EINTR) {
			return (outputs[0].Revents|outputs[1].Revents)&(unix.POLLERR|unix.POLLHUP) != 0
		}
	}
}

// Abandon returns what work does, or the context's cause as soon as that ends. It is for work that may not heed
// a context, such as rendering a template, and that leaves nothing to clean up. The work itself goes on.
func Abandon[T any](ctx context.Context, work func() (T, error)) (T, error) {
	var result T
	done := make(chan error, 1)
	go func() {
		var err error
		result, err = work()
		done <- err
	}()
	select {
	case err := <-done:
		return result, err
	case <-ctx.Done():
		var none T
		return none, context.Cause(ctx)
	}
}
