package interrupt

import (
	"context"
	"crypto/rand"
	"errors"
	"os/exec"
	"sync"
	"syscall"
	"time"
)

const (
	// interruptGrace is how long a command has to leave after SIGINT.
	interruptGrace = 5 * time.Second
	// terminateGrace is how long the rest have after SIGTERM, and then after SIGKILL.
	terminateGrace = time.Second
	// outputGrace is how long a command's output is read after it has ended, since what it started may hold it open.
	outputGrace = time.Second
	pollEvery   = 20 * time.Millisecond
)

// Child is a command and all that it starts.
//
// A process group would not do to hold them: timeout(1) and setsid(1) leave it, and a command that reads the terminal
// must stay in ours. So they are known by a variable that they inherit, and by descent from one that has it.
// Only one that has dropped the variable, lost its parent and is outside a group of the family cannot be found.
type Child struct {
	command *exec.Cmd
	// marker is the variable, as NAME=VALUE.
	marker string
	done   chan struct{}
	err    error

	mu sync.Mutex
	// root is the command's own process. No member of the family is older.
	root process
	// known holds the start time of each process that has been seen in the family, by ID, as IDs are reused.
	known map[int]uint64
}

// process is one that is running, or has ended and not been waited for.
type process struct {
	id, parent, group int
	// started is on the system's own clock, and serves only to compare.
	started uint64
	ended   bool
}

// Start starts a command that has no context. The caller must in the end call End or Detach.
func Start(command *exec.Cmd) (*Child, error) {
	// The name is unique, and not the value, so that a family within another belongs to both.
	c := &Child{command: command, marker: "MIDFLIGHT_CHILD_" + rand.Text() + "=1", done: make(chan struct{})}
	command.Env, command.WaitDelay = append(command.Environ(), c.marker), outputGrace
	leftovers.Lock()
	defer leftovers.Unlock()
	if err := command.Start(); err != nil {
		return nil, err
	}
	c.root, _ = readProcess(command.Process.Pid) // With no table of processes, only the command itself is signalled.
	c.known = map[int]uint64{c.root.id: c.root.started}
	leftovers.children[c] = true
	go func() {
		defer close(c.done)
		if err := command.Wait(); !errors.Is(err, exec.ErrWaitDelay) {
			c.err = err
		}
	}()
	return c, nil
}

// Wait returns the command's error. If the context ends first, it ends the family and returns the context's cause.
func (c *Child) Wait(ctx context.Context) error {
	select {
	case <-c.done:
		return c.err
	case <-ctx.Done():
		c.End()
		return context.Cause(ctx)
	}
}

// End stops the command and all that it started, by SIGINT, then SIGTERM, then SIGKILL, and waits for them.
func (c *Child) End() {
	defer c.Detach()
	c.signal(syscall.SIGINT)
	select {
	case <-c.done:
	case <-time.After(interruptGrace):
	}
	// A shell starts its background jobs with SIGINT ignored.
	c.signal(syscall.SIGTERM)
	for deadline := time.Now().Add(terminateGrace); len(c.members()) > 0 && time.Now().Before(deadline); {
		time.Sleep(pollEvery)
	}
	c.kill()
	<-c.done
}

// Detach lets what the command started outlive this program.
func (c *Child) Detach() {
	leftovers.Lock()
	defer leftovers.Unlock()
	delete(leftovers.children, c)
}

// kill repeats, since a member may start another just before it dies. It gives up on one that belongs to another user.
func (c *Child) kill() {
	for deadline := time.Now().Add(terminateGrace); c.signal(syscall.SIGKILL) > 0 && time.Now().Before(deadline); {
		time.Sleep(pollEvery)
	}
}

// signal returns how many members there were. An error can only mean that one has just ended, or is out of reach.
func (c *Child) signal(signal syscall.Signal) int {
	members := c.members()
	_ = c.command.Process.Signal(signal)
	for _, member := range members {
		if member.id != c.root.id || member.started != c.root.started {
			_ = syscall.Kill(member.id, signal)
		}
	}
	return len(members)
}

// members returns the family's processes that are still running.
func (c *Child) members() (members []process) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.root.id == 0 {
		return nil
	}
	// followers holds the processes that belong to the family if the one with this ID does.
	followers := map[int][]process{}
	var queue []process
	var idReused bool
	for _, p := range listProcesses() {
		if p.started < c.root.started || p.ended {
			continue
		}
		followers[p.parent] = append(followers[p.parent], p)
		followers[p.group] = append(followers[p.group], p)
		started, known := c.known[p.id]
		if (known && started == p.started) || hasVariable(p.id, c.marker) {
			queue = append(queue, p)
		}
		idReused = idReused || (p.id == c.root.id && p.started != c.root.started)
	}
	// A command's own group outlasts the command.
	if c.root.group == c.root.id && !idReused {
		queue = append(queue, followers[c.root.id]...)
	}
	for seen := map[int]bool{}; len(queue) > 0; queue = queue[1:] {
		if p := queue[0]; !seen[p.id] {
			seen[p.id], c.known[p.id] = true, p.started
			members, queue = append(members, p), append(queue, followers[p.id]...)
		}
	}
	return members
}
