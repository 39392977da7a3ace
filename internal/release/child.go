package release

import (
	"bytes"
	"context"
	"encoding/gob"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"helm.sh/helm/v3/pkg/chart"
)

// ErrKilled means that Kill ended the upgrade before it had a result.
var ErrKilled = errors.New("killed")

// childGrace is how long a cancelled child has to mark its revision as failed and leave.
const childGrace = 10 * time.Second

// childOrder travels as gob, because a template can tell an int64, a float64 and a json.Number apart and JSON cannot.
type childOrder struct {
	Kubeconfig, Name, Namespace, ContentType string
	QPS                                      float32
	Burst                                    int
	Files                                    []*chart.File
	Values                                   Values
	Options                                  Options
	Ledger                                   ledgerState
	Guarded                                  bool
}

var registerValueTypes = sync.OnceFunc(func() {
	for _, value := range []any{Values{}, []any{}, json.Number(""), map[string]string{}, []Values{}, time.Time{}} {
		gob.Register(value)
	}
})

// childReport is a line of Helm's progress, a change to the ledger or, if Done, the result.
type childReport struct {
	Log                             string
	Change                          *ledgerChange
	Done, Rejected, TimedOut, Clash bool
	Hooks                           []Hook
	Failure                         string
}

// childFailure is an error of the child's, with its class restored.
type childFailure childReport

func (f childFailure) Error() string { return f.Failure }

func (f childFailure) Is(class error) bool {
	return (f.Rejected && class == ErrRejected) || (f.TimedOut && class == ErrTimedOut) || (f.Clash && class == ErrClash)
}

// Child is an upgrade in a process of its own, which ends at the latest when this one does.
type Child struct {
	process *os.Process
	killed  atomic.Bool
	done    chan struct{}
	hooks   []Hook
	err     error
}

// StartUpgrade begins what Upgrade does, in a copy of this program that reaches the cluster by the kubeconfig's
// current context. The end of ctx cancels it as it would Upgrade.
func (c *Client) StartUpgrade(ctx context.Context, kubeconfig string, chart *Chart, values Values, options Options) (*Child, error) {
	registerValueTypes()
	var order, stderr bytes.Buffer
	var known ledgerState
	if c.ledger != nil {
		known = c.ledger.snapshot()
	}
	err := gob.NewEncoder(&order).Encode(childOrder{
		Kubeconfig: kubeconfig, Name: c.name, Namespace: c.namespace, ContentType: c.config.ContentType,
		QPS: c.config.QPS, Burst: c.config.Burst, Files: chart.files, Values: values, Options: options,
		Guarded: c.ledger != nil, Ledger: known,
	})
	if err != nil {
		return nil, fmt.Errorf("pass the values to a Helm process: %w", err)
	}
	program, err := os.Executable()
	if err != nil {
		return nil, fmt.Errorf("start a Helm process: %w", err)
	}
	reports, childEnd, err := os.Pipe()
	if err != nil {
		return nil, fmt.Errorf("start a Helm process: %w", err)
	}
	defer childEnd.Close()

	cmd := exec.CommandContext(ctx, program)
	cmd.Env, cmd.Stderr, cmd.ExtraFiles = append(os.Environ(), childMarker+"=1"), &stderr, []*os.File{childEnd}
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true} // Ctrl-C reaches it through ctx alone
	cmd.Cancel, cmd.WaitDelay = func() error { return cmd.Process.Signal(syscall.SIGTERM) }, childGrace
	input, err := cmd.StdinPipe() // stays open until Wait: the child leaves when it closes
	if err == nil {
		err = cmd.Start()
	}
	if err != nil {
		return nil, errors.Join(fmt.Errorf("start a Helm process: %w", err), reports.Close())
	}
	child := &Child{process: cmd.Process, done: make(chan struct{})}
	go func() {
		defer close(child.done)
		defer reports.Close()
		_, _ = order.WriteTo(input) // fails only if the child has ended, which is reported below
		last := c.relay(gob.NewDecoder(reports))
		exit := cmd.Wait()
		child.hooks = last.Hooks
		switch {
		case last.Done && last.Failure == "":
		case !last.Done && child.killed.Load():
			child.err = fmt.Errorf("upgrade %s: %w", c.name, ErrKilled)
		case ctx.Err() != nil:
			child.err = fmt.Errorf("upgrade %s: %w", c.name, ctx.Err())
		case last.Done:
			child.err = childFailure(last)
		default:
			said, _, _ := strings.Cut(strings.TrimSpace(stderr.String()), "\n")
			child.err = fmt.Errorf("upgrade %s: the Helm process ended with no result (%s) %s", c.name, fmt.Sprint(exit), said)
		}
	}()
	return child, nil
}

// relay logs the child's progress and returns its result, which is empty if it died first.
func (c *Client) relay(reports *gob.Decoder) childReport {
	for {
		var report childReport
		if reports.Decode(&report) != nil {
			return childReport{}
		}
		if report.Done {
			return report
		}
		if report.Change != nil {
			c.ledger.record(*report.Change)
		} else {
			c.log(report.Log)
		}
	}
}

// Wait reports as Upgrade does. If Kill came before the result, the error is ErrKilled and no hooks are known.
func (c *Child) Wait() ([]Hook, error) {
	<-c.done
	return c.hooks, c.err
}

// Kill sends SIGKILL, unless the child has ended already. The revision stays as Helm last stored it:
// pending-upgrade, or absent if the child had not got that far.
func (c *Child) Kill() {
	c.killed.Store(true)
	_ = c.process.Kill()
}
