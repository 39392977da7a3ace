package engine

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/midflight-dev/midflight/internal/faults"
	"github.com/midflight-dev/midflight/internal/faults/catalogue"
	"github.com/midflight-dev/midflight/internal/interrupt"
	"github.com/midflight-dev/midflight/results"
	"github.com/midflight-dev/midflight/scenarios"
)

// armedFault is a fault of the plan, with its place among the run's faults.
type armedFault struct {
	scenarios.Fault
	index int
}

// hopFaults are the faults of one hop: waiting for their events, in force, or over.
type hopFaults struct {
	all []armedFault
	// fire starts a fault, and lifts it once the hop has ended.
	fire    func(armedFault)
	endHop  func()
	running sync.WaitGroup
	// inForce counts the faults that have been set off and not yet lifted, and fired all that have been set off.
	inForce, fired atomic.Int32
	// killDeployer is closed when the moment of interrupt-helm comes.
	killDeployer chan struct{}

	mu      sync.Mutex
	waiting []armedFault
	// struck holds the faults that are over, and have not yet been blamed for a failure of the deployer.
	struck []strike
}

func noFaults() *hopFaults { return &hopFaults{endHop: func() {}} }

func (e *env) armFaults(ctx context.Context, stop int) *hopFaults {
	ctx, endHop := context.WithCancel(ctx)
	h := &hopFaults{endHop: endHop, killDeployer: make(chan struct{})}
	first := slices.IndexFunc(e.Run.Faults, func(fault results.PlannedFault) bool { return fault.Hop == stop })
	for i, fault := range e.plan.Stops[stop].Hop.Faults {
		h.all = append(h.all, armedFault{fault, first + i})
	}
	h.waiting = slices.Clone(h.all)
	h.fire = func(fault armedFault) {
		switch {
		case interrupt.Sleep(ctx, fault.Delay) != nil:
		case fault.Kind == catalogue.InterruptHelm:
			close(h.killDeployer)
		default:
			e.injectFault(ctx, h, fault)
		}
	}
	return h
}

// signal sets off the faults that wait for an event. It does not block.
func (h *hopFaults) signal(event string) {
	h.mu.Lock()
	defer h.mu.Unlock()
	var stillWaiting []armedFault
	for _, fault := range h.waiting {
		if fault.At != event {
			stillWaiting = append(stillWaiting, fault)
			continue
		}
		h.inForce.Add(1)
		h.fired.Add(1)
		h.running.Go(func() {
			defer h.inForce.Add(-1)
			h.fire(fault)
		})
	}
	h.waiting = stillWaiting
}

// interruption returns the hop's interrupt-helm, if it has one.
func (h *hopFaults) interruption() (armedFault, bool) {
	for _, fault := range h.all {
		if fault.Kind == catalogue.InterruptHelm {
			return fault, true
		}
	}
	return armedFault{}, false
}

// count is how many faults have been set off.
func (h *hopFaults) count() int32 { return h.fired.Load() }

func (h *hopFaults) awaitLifted(ctx context.Context) error {
	return interrupt.Until(ctx, 20*time.Millisecond, func() bool { return h.inForce.Load() == 0 })
}

// close lets no more faults fire, and lifts any that are in force.
func (h *hopFaults) close() {
	h.mu.Lock()
	h.waiting = nil
	h.mu.Unlock()
	h.endHop()
	h.running.Wait()
}

// injectFault takes a fault through its whole life. The end of ctx lifts it early.
func (e *env) injectFault(ctx context.Context, h *hopFaults, fault armedFault) {
	spec, record, err := e.aim(fault)
	var active *faults.Active
	if err == nil {
		active, err = e.inject(ctx, spec)
	}
	if err != nil {
		record.Evidence = err.Error()
		e.recordUnconfirmed(fault, record)
		return
	}
	record.Pods, record.Evidence = active.Pods, active.Evidence
	e.recordConfirmed(fault, record, active.Began.Sub(e.Start()))
	e.liftFault(ctx, fault, active)

	hit := slices.Clone(active.Pods)
	for _, evicted := range active.LateEvictions() {
		hit = append(hit, evicted.UID)
		spread := results.Fault{Index: fault.index, State: results.FaultSpread, Pods: []string{evicted.UID}}
		e.Event(results.Event{At: evicted.At.Sub(e.Start()), Fault: &spread})
	}
	pods := slices.DeleteFunc(e.rollout.everSeen(), func(pod *results.Pod) bool { return !slices.Contains(hit, pod.UID) })
	h.mu.Lock()
	defer h.mu.Unlock()
	h.struck = append(h.struck, strike{fault.index, fault.Kind, active.Began, time.Now(), pods})
}

// aim chooses the fault's victim, if it has one.
func (e *env) aim(fault armedFault) (spec faults.Spec, record results.Fault, err error) {
	spec = faults.Spec{Kind: fault.Kind, Loss: fault.Loss, Namespaces: e.plan.Namespaces()}
	kind := catalogue.Of(fault.Kind)
	if !kind.HasVictim() {
		return spec, record, nil
	}
	pod, err := e.rollout.victim(fault.Victim, e.plan.NamespaceOr(fault.Victim.Namespace), e.Run.Streams[0].Service)
	if err != nil {
		return spec, record, err
	}
	spec.Victim = faults.Victim{Namespace: pod.Namespace, Pod: pod.Name, UID: pod.UID, IP: pod.IP, Node: pod.Node}
	if kind.Scope == catalogue.Node {
		return spec, results.Fault{Victim: "Node/" + pod.Node, Node: pod.Node}, nil
	}
	return spec, results.Fault{Victim: "Pod/" + pod.Name}, nil
}

func (e *env) liftFault(ctx context.Context, fault armedFault, active *faults.Active) {
	isLasting, liftedAt := catalogue.Of(fault.Kind).Lasting, active.Began.Sub(e.Start())
	if isLasting {
		_ = interrupt.Sleep(ctx, fault.For-time.Since(active.Began)) // A hop that ends early lifts it early.
		liftedAt = e.Now()
	}
	e.recordFaultState(fault, results.FaultLifted, liftedAt)
	undoing, cancel := e.withStepTimeout(ctx)
	defer cancel()
	if err := active.Undo(undoing); err != nil && ctx.Err() == nil {
		err = fmt.Errorf("undoing %s: %w", fault.Kind, err)
		e.leftover.note(err)
		e.Problem(err)
	} else if isLasting {
		e.recordFaultState(fault, results.FaultUndone, e.Now())
	}
}

func (e *env) recordFaultState(fault armedFault, state results.FaultState, at time.Duration) {
	e.Event(results.Event{At: at, Fault: &results.Fault{Index: fault.index, State: state}})
}

func (e *env) recordConfirmed(fault armedFault, record results.Fault, at time.Duration) {
	record.Index, record.State = fault.index, results.FaultConfirmed
	e.Event(results.Event{At: at, Fault: &record})
	e.Say(fmt.Sprintf("fault %s: %s", fault.Fault, record.Evidence))
}

func (e *env) recordUnconfirmed(fault armedFault, record results.Fault) {
	record.Index, record.State = fault.index, results.FaultUnconfirmed
	e.Event(results.Event{Fault: &record})
	e.Say(fmt.Sprintf("fault %s was not confirmed: %s", fault.Fault, record.Evidence))
}
