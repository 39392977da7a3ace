package observe

import (
	"errors"
	"strings"
	"testing"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"

	"github.com/midflight-dev/midflight/internal/redact"
)

func podEvent(pod, reason, message string) *corev1.Event {
	return &corev1.Event{Reason: reason, Message: message, InvolvedObject: corev1.ObjectReference{UID: meta(pod).UID}}
}

func unschedulable(message string) *corev1.Pod {
	return podIn(corev1.ContainerState{}, func(pod *corev1.Pod) {
		pod.Status.Conditions = []corev1.PodCondition{
			{Type: corev1.PodScheduled, Reason: corev1.PodReasonUnschedulable, Message: message},
		}
	})
}

func TestWhatTheClusterLacksIsNotLaidToTheChart(t *testing.T) {
	backingOff := podIn(waiting("ImagePullBackOff"))
	for _, c := range []struct {
		pod    *corev1.Pod
		answer string
		want   Lack
	}{
		{backingOff, "429 Too Many Requests - Server message: toomanyrequests", LacksRegistry},
		{backingOff, "dial tcp 192.0.2.1:443: i/o timeout", LacksRegistry},
		{backingOff, "401 Unauthorized", LacksRegistry},
		{backingOff, `failed to resolve reference "example.com/web:2": example.com/web:2: not found`, ""},
		{backingOff, "code = NotFound desc = failed to copy: could not fetch content descriptor: not found", LacksRegistry},
		{unschedulable("1 node(s) had untolerated taint(s)."), "", ""},
		{unschedulable("1 Insufficient cpu."), "", LacksRoom},
		{unschedulable("1 node(s) had untolerated taint {node.kubernetes.io/not-ready: }."), "", LacksRoom},
		{unschedulable("1 node(s) had untolerated taint {node-role.kubernetes.io/control-plane: }, " +
			"2 node(s) didn't match pod anti-affinity rules."), "", ""},
		{unschedulable("1 node(s) didn't have free ports for the requested pod ports."), "", ""},
	} {
		o := New(nil, &memory{}, &redact.Secrets{}, "")
		o.onPod(c.pod, false)
		o.onPodEvent(podEvent("p", "Failed", "Failed to pull image: "+c.answer), false)
		if stuck := o.stuck(true); stuck == nil || stuck.Lacks != c.want || !strings.Contains(stuck.Reason, c.answer) {
			t.Errorf("got %+v, want a lack of %q", stuck, c.want)
		}
	}
}

func TestNothingIsStuckWhileAnImageOrANodeIsOnItsWay(t *testing.T) {
	for reason, database := range map[string]*corev1.Pod{
		"Pulling": podIn(waiting("ContainerCreating")), "TriggeredScaleUp": unschedulable("1 Insufficient cpu."),
	} {
		recorder := &memory{}
		o := New(nil, recorder, &redact.Secrets{}, "")
		o.onPod(podIn(waiting("CrashLoopBackOff"), crashes(4)), false)
		database.ObjectMeta = meta("db")
		o.onPod(database, false)
		before := o.stuck(true)
		o.onPodEvent(podEvent("db", reason, ""), false)
		recorder.now.Store(int64(time.Hour))
		_, stuckAtTimeout := errors.AsType[*Stuck](o.WhyLate(time.Second))
		if before == nil || o.stuck(true) != nil || stuckAtTimeout {
			t.Errorf("%s: before it %v, and after it %v and %v", reason, before, o.stuck(true), o.WhyLate(time.Second))
		}
	}
}

func TestARolloutWaitsForANewLeader(t *testing.T) {
	recorder := &memory{}
	o := New(nil, recorder, &redact.Secrets{}, "")
	o.namespaces["ns"] = true
	at := func(second int64) { recorder.now.Store(second * int64(time.Second)) }
	renew := func(holder string) {
		spec := coordinationv1.LeaseSpec{HolderIdentity: &holder, LeaseDurationSeconds: new(int32(15))}
		o.onLease(&coordinationv1.Lease{ObjectMeta: meta("leader"), Spec: spec}, false)
	}
	podLeaves := func() {
		o.noteDeparture(&corev1.Pod{Spec: corev1.PodSpec{RestartPolicy: corev1.RestartPolicyAlways}}, true)
	}
	for i, step := range []struct {
		second int64
		act    func()
		waits  bool
	}{
		{1, func() { renew("old_1") }, false},
		{2, podLeaves, true},
		{3, func() { renew("") }, true},
		{18, func() { renew("new_1") }, false},
		{19, podLeaves, true},
		{20, func() { renew("new_1") }, false},
		{21, podLeaves, true},
		{60, func() {}, false}, // The release no longer uses the lease.
		{61, podLeaves, false},
	} {
		at(step.second)
		step.act()
		if waiting := o.waitingOn(); (waiting != nil) != step.waits {
			t.Errorf("step %d: it waits on %v", i, waiting)
		}
	}
	if o.changed != 18*time.Second {
		t.Errorf("the settle counts from %s, and not from the new leader's start", o.changed)
	}
}

func TestWhenACustomResourceHasConverged(t *testing.T) {
	const ready, notReady = "status: {conditions: [{type: Ready, status: 'True'}]}",
		"status: {conditions: [{type: Ready, status: 'False', message: no quorum}]}"
	for name, c := range map[string]struct {
		states []string
		want   string
	}{
		"no status":          {[]string{"spec: {paused: true}"}, ""},
		"never ready":        {[]string{notReady}, ""},
		"no longer ready":    {[]string{ready, notReady}, "no quorum"},
		"ready again":        {[]string{ready, notReady, ready}, ""},
		"not yet seen":       {[]string{"status: {observedGeneration: 1}"}, "has not seen"},
		"with no controller": {[]string{"status: {observedGeneration: -1}"}, ""},
		"seen, as text":      {[]string{"status: {observedGeneration: '2'}"}, ""},
		"ready, but of old": {[]string{"status: {conditions: [{type: Ready, status: 'True', observedGeneration: 1}]}"},
			"not seen"},
		"paused by its spec":  {[]string{"spec: {paused: true}\nstatus: {replicas: 2}"}, "paused"},
		"paused at a step":    {[]string{"status: {replicas: 2, conditions: [{type: Paused, status: 'True'}]}"}, "paused"},
		"half updated":        {[]string{"spec: {replicas: 2}\nstatus: {replicas: 2, updatedReplicas: 1}"}, "only 1"},
		"updated":             {[]string{"spec: {replicas: 2}\nstatus: {replicas: 2, updatedReplicas: 2}"}, ""},
		"another's own types": {[]string{"spec: {replicas: many}\nstatus: done"}, ""},
	} {
		o := New(nil, &memory{}, &redact.Secrets{}, "")
		for _, state := range c.states {
			text, err := yaml.YAMLToJSON([]byte("apiVersion: a/v1\nkind: Rollout\nmetadata: {generation: 2}\n" + state))
			object := &unstructured.Unstructured{}
			if err != nil || object.UnmarshalJSON(text) != nil {
				t.Fatal(name, err)
			}
			o.onCustom(object, false)
		}
		waiting := o.waitingOn()
		if (waiting == nil) != (c.want == "") || (waiting != nil && !strings.Contains(waiting.Reason, c.want)) {
			t.Errorf("%s: it waits on %v", name, waiting)
		}
		if listed := o.NeverHealthy(); (len(listed) > 0) != (name == "never ready") {
			t.Errorf("%s: %v is listed as never healthy", name, listed)
		}
	}
}

func TestATaintThatTheSchedulerDoesNotNameIsReadFromTheNode(t *testing.T) {
	o := New(nil, &memory{}, &redact.Secrets{}, "")
	o.onPod(unschedulable("1 node(s) had untolerated taint(s)."), false)
	for key, want := range map[string]Lack{corev1.TaintNodeDiskPressure: LacksRoom, "node-role.kubernetes.io/x": ""} {
		o.onNode(&corev1.Node{Spec: corev1.NodeSpec{Taints: []corev1.Taint{{Key: key}}}}, false)
		if got := o.stuck(true).Lacks; got != want {
			t.Errorf("with %s it lacks %q", key, got)
		}
	}
}
