package observe

import (
	"slices"
	"strings"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"
)

// A controller that was replaced does nothing until its new pod leads, and may only then begin a rollout of its own.

// longestElection is past OpenShift's 137 s. A longer lease is a lock of another kind.
const longestElection = 3 * time.Minute

// leaseState is a lease that a watched pod may hold.
type leaseState struct {
	name, holder string
	duration     time.Duration
	renewed      time.Duration
	// abandoned is true once it has been waited for in vain, since a release may stop using a lease.
	abandoned bool
}

func (o *Observer) onLease(lease *coordinationv1.Lease, gone bool) {
	uid, holder := string(lease.UID), ptr.Deref(lease.Spec.HolderIdentity, "")
	state := o.leases[uid]
	switch {
	case gone:
		delete(o.leases, uid)
		return
	case holder == "":
		// The leader gave it up as it left.
		return
	case state == nil && !o.namespaces[lease.Namespace] && !o.namesPod(holder):
		return
	case state == nil:
		state = &leaseState{name: "Lease/" + lease.Name}
		o.leases[uid] = state
	case state.holder != holder:
		o.changed, o.progressed = o.recorder.Now(), o.recorder.Now()
	}
	state.holder, state.renewed, state.abandoned = holder, o.recorder.Now(), false
	state.duration = time.Duration(ptr.Deref(lease.Spec.LeaseDurationSeconds, 0)) * time.Second
}

// namesPod goes by the custom that a holder's identity begins with its host name.
func (o *Observer) namesPod(holder string) bool {
	return slices.ContainsFunc(o.sortedPods(), func(pod *podState) bool { return strings.HasPrefix(holder, pod.Name) })
}

func (o *Observer) noteDeparture(pod *corev1.Pod, gone bool) {
	if gone && pod.Spec.RestartPolicy == corev1.RestartPolicyAlways {
		o.departed = o.recorder.Now()
	}
}

// awaitedLease returns a lease that nobody has renewed since a pod left, and that a new pod may yet take.
func (o *Observer) awaitedLease() *Stuck {
	for _, lease := range sortedValues(o.leases) {
		if lease.abandoned || lease.duration > longestElection || lease.renewed >= o.departed {
			continue
		}
		// A new pod waits for one duration from when it first looks, and then for its next try.
		if o.recorder.Now() < max(lease.renewed, o.changed)+lease.duration*3/2 {
			return &Stuck{Object: lease.name, Reason: "no new pod leads yet", isMoving: true}
		}
		lease.abandoned = true
	}
	return nil
}
