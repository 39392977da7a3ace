package harness

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/midflight-dev/midflight/internal/faults"
	"github.com/midflight-dev/midflight/internal/faults/catalogue"
	"github.com/midflight-dev/midflight/results"
	"github.com/midflight-dev/midflight/scenarios"
)

// chaos is the faults of one hop: waiting for their events, in force, or over.
type chaos struct {
	runner *runner
	ctx    context.Context // ends when the hop does, which lifts what is in force
	end    context.CancelFunc
	work   sync.WaitGroup
	// busy counts the faults that have been set off and not yet lifted.
	busy  atomic.Int32
	fired atomic.Int32

	mu      sync.Mutex
	waiting map[int]scenarios.Fault // by index in the run's faults
	// struck holds the faults that are over, and have not yet been blamed for a failure of Helm.
	struck []strike
	// killHelm ends the upgrade's process, once the upgrade has begun.
	killHelm chan struct{}
}

// checkFaults refuses, before anything is installed, a fault that this cluster cannot support.
func (r *runner) checkFaults(ctx context.Context) error {
	for _, fault := range r.record.Faults {
		if fault.Kind == catalogue.InterruptHelm {
			continue
		}
		if err := faults.Check(ctx, r.cluster, fault.Kind); err != nil {
			return err
		}
	}
	return nil
}

func (j *Job) allowsFaults(options Options) error {
	if len(j.record.Faults) > 0 && options.Cluster != nil && options.Cluster.Info().Attached && !options.AllowFaults {
		return errors.New("the plan has faults, and midflight did not make this cluster; allow them with --allow-faults")
	}
	return nil
}

func (r *runner) armFaults(ctx context.Context, stop int) {
	c := &chaos{runner: r, waiting: map[int]scenarios.Fault{}, killHelm: make(chan struct{})}
	c.ctx, c.end = context.WithCancel(ctx)
	first := slices.IndexFunc(r.record.Faults, func(f results.PlannedFault) bool { return f.Hop == stop })
	for i, fault := range r.plan.Stops[stop].Hop.Faults {
		c.waiting[first+i] = fault
	}
	r.chaos = c
	r.rollout.begin(c.signal)
}

// signal sets off the faults that wait for an event. It does not block.
func (c *chaos) signal(event string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for index, fault := range c.waiting {
		if fault.At != event {
			continue
		}
		delete(c.waiting, index)
		c.busy.Add(1)
		c.fired.Add(1)
		c.work.Go(func() {
			defer c.busy.Add(-1)
			if sleep(c.ctx, fault.Delay) != nil {
				return
			}
			if fault.Kind == catalogue.InterruptHelm {
				close(c.killHelm)
			} else {
				c.inject(index, fault)
			}
		})
	}
}

func (c *chaos) inject(index int, fault scenarios.Fault) {
	r := c.runner
	record := results.Fault{Index: index}
	spec := faults.Spec{Kind: fault.Kind, Loss: fault.Loss, Namespaces: r.namespaces()}
	traits := catalogue.Of(fault.Kind)
	if traits.Scope != catalogue.Cluster {
		pod, err := r.rollout.victim(fault.Victim, r.namespaceOr(fault.Victim.Namespace), r.record.Streams[0].Service)
		if err != nil {
			r.faultUnconfirmed(record, fault, err)
			return
		}
		spec.Victim = faults.Victim{Namespace: pod.Namespace, Pod: pod.Name, UID: pod.UID, IP: pod.IP, Node: pod.Node}
		if record.Victim = "Pod/" + pod.Name; traits.Scope == catalogue.Node {
			record.Victim, record.Node = "Node/"+pod.Node, pod.Node
		}
	}
	active, err := faults.Inject(c.ctx, r.cluster, spec)
	if err != nil {
		r.faultUnconfirmed(record, fault, err)
		return
	}
	record.Pods = active.Pods
	began := active.Began.Sub(r.recorder.Start())
	r.faultConfirmed(record, fault, began, active.Evidence)
	lifted := began
	if traits.Lasting {
		_ = sleep(c.ctx, fault.For-time.Since(active.Began)) // a hop that ends early lifts it early
		lifted = r.recorder.Now()
	}
	r.recorder.Event(results.Event{At: lifted, Fault: &results.Fault{Index: index, State: results.FaultLifted}})
	ctx, cancel := context.WithTimeout(c.ctx, r.leg.Timing.Timeout)
	defer cancel()
	if err := active.Undo(ctx); err != nil && c.ctx.Err() == nil {
		r.problem(fmt.Errorf("undoing %s: %w", fault.Kind, err))
	} else if traits.Lasting {
		r.recorder.Event(results.Event{Fault: &results.Fault{Index: index, State: results.FaultUndone}})
	}
	hit := slices.Clone(active.Pods)
	for _, evicted := range active.LateEvictions() {
		hit = append(hit, evicted.UID)
		r.recorder.Event(results.Event{At: evicted.At.Sub(r.recorder.Start()), Fault: &results.Fault{Index: index, State: results.FaultSpread, Pods: []string{evicted.UID}}})
	}
	struck := strike{index: index, kind: fault.Kind, from: active.Began, until: time.Now()}
	for _, pod := range r.rollout.everSeen() {
		if slices.Contains(hit, pod.UID) {
			struck.pods = append(struck.pods, pod)
		}
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.struck = append(c.struck, struck)
}

func (r *runner) faultConfirmed(record results.Fault, fault scenarios.Fault, began time.Duration, evidence string) {
	record.State, record.Evidence = results.FaultConfirmed, evidence
	r.recorder.Event(results.Event{At: began, Fault: &record})
	r.say(fmt.Sprintf("fault %s: %s", fault, evidence))
}

func (r *runner) faultUnconfirmed(record results.Fault, fault scenarios.Fault, err error) {
	record.State, record.Evidence = results.FaultUnconfirmed, err.Error()
	r.recorder.Event(results.Event{Fault: &record})
	r.say(fmt.Sprintf("fault %s was not confirmed: %v", fault, err))
}

func (c *chaos) inForce() bool { return c != nil && c.busy.Load() > 0 }

// count is how many faults have been set off.
func (c *chaos) count() int32 {
	if c == nil {
		return 0
	}
	return c.fired.Load()
}

// awaitLifted waits until no fault is in force.
func (c *chaos) awaitLifted(ctx context.Context) error {
	for c.inForce() {
		if err := sleep(ctx, 20*time.Millisecond); err != nil {
			return err
		}
	}
	return nil
}

// close lets no more faults fire, and lifts any that are in force.
func (c *chaos) close() {
	if c == nil {
		return
	}
	c.mu.Lock()
	clear(c.waiting)
	c.mu.Unlock()
	c.end()
	c.work.Wait()
}

// faultTime is the most that a hop's faults can add to its length.
func faultTime(hop *scenarios.Hop) (longest time.Duration) {
	if hop != nil {
		for _, fault := range hop.Faults {
			longest = max(longest, fault.Delay+fault.For)
		}
	}
	return longest
}

func recoveryTime(hop *scenarios.Hop) (longest time.Duration) {
	for _, fault := range hop.Faults {
		longest = max(longest, fault.Budget.Recovery)
	}
	return longest
}
