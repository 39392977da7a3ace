package observe

import (
	"context"
	"encoding/json"
	"errors"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/kubernetes/fake"
	clienttesting "k8s.io/client-go/testing"

	"github.com/midflight-dev/midflight/internal/redact"
	"github.com/midflight-dev/midflight/results"
)

// memory is a Recorder whose clock the test moves.
type memory struct {
	now    atomic.Int64
	mu     sync.Mutex
	events []results.Event
}

func (m *memory) Now() time.Duration               { return time.Duration(m.now.Load()) }
func (m *memory) Log(*results.Pod, string, []byte) {}

func (m *memory) Event(e results.Event) results.Event {
	m.mu.Lock()
	defer m.mu.Unlock()
	e.At = m.Now()
	m.events = append(m.events, e)
	return e
}

func (m *memory) await(t *testing.T, what string, match func(results.Event) bool) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); time.Now().Before(deadline); time.Sleep(10 * time.Millisecond) {
		m.mu.Lock()
		found := slices.ContainsFunc(m.events, match)
		m.mu.Unlock()
		if found {
			return
		}
	}
	t.Fatalf("%s was never recorded", what)
}

func meta(name string) metav1.ObjectMeta {
	return metav1.ObjectMeta{Namespace: "ns", Name: name, UID: types.UID(name), Generation: 2}
}

func podIn(state corev1.ContainerState, edits ...func(*corev1.Pod)) *corev1.Pod {
	pod := &corev1.Pod{ObjectMeta: meta("p"), Spec: corev1.PodSpec{Containers: []corev1.Container{{Name: "app"}}}}
	pod.Status.ContainerStatuses = []corev1.ContainerStatus{{Name: "app", State: state}}
	for _, edit := range edits {
		edit(pod)
	}
	return pod
}

func waiting(reason string) corev1.ContainerState {
	return corev1.ContainerState{Waiting: &corev1.ContainerStateWaiting{Reason: reason}}
}

func crashes(count int32) func(*corev1.Pod) {
	return func(pod *corev1.Pod) {
		status := &pod.Status.ContainerStatuses[0]
		status.RestartCount = count
		status.LastTerminationState.Terminated = &corev1.ContainerStateTerminated{ContainerID: "c", ExitCode: 7}
	}
}

func TestWhenAPodIsStuck(t *testing.T) {
	for name, c := range map[string]struct {
		pod           *corev1.Pod
		atOnce, later bool
	}{
		"no such image":  {podIn(waiting("ErrImageNeverPull")), true, true},
		"a failing pull": {podIn(waiting("ImagePullBackOff")), false, true},
		"starting":       {podIn(waiting("ContainerCreating")), false, false},
		"one crash":      {podIn(waiting("CrashLoopBackOff"), crashes(1)), false, false},
		"a crash loop":   {podIn(waiting("CrashLoopBackOff"), crashes(3)), false, true},
		"already leaving": {podIn(waiting("ErrImageNeverPull"), func(pod *corev1.Pod) {
			pod.DeletionTimestamp = &metav1.Time{}
		}), false, false},
	} {
		o := New(nil, &memory{}, &redact.Secrets{}, "")
		o.onPod(c.pod, false)
		if atOnce, later := o.stuck(false), o.stuck(true); (atOnce != nil) != c.atOnce || (later != nil) != c.later ||
			o.waitingOn() == nil {
			t.Errorf("%s: at once %v, later %v", name, atOnce, later)
		}
	}
}

func TestOutOfTimeIsStuckOnlyIfNothingMoves(t *testing.T) {
	recorder := &memory{}
	o := New(nil, recorder, &redact.Secrets{}, "")
	isStuck := func(now time.Duration) bool {
		recorder.now.Store(int64(now))
		_, stuck := errors.AsType[*Stuck](o.WhyLate(30 * time.Second))
		return stuck
	}
	o.onPod(podIn(corev1.ContainerState{}), false)
	if isStuck(time.Second) || !isStuck(time.Minute) {
		t.Error("a pod that is not Ready must be stuck after a minute, and not after a second")
	}
	o.onPod(podIn(corev1.ContainerState{}, func(pod *corev1.Pod) {
		pod.DeletionTimestamp, pod.DeletionGracePeriodSeconds = &metav1.Time{}, new(int64(3600))
	}), false)
	if isStuck(time.Hour) || !isStuck(2*time.Hour) {
		t.Error("a terminating pod must be stuck after its grace period, and not within it")
	}
}

func TestACrashLoopWaitsForWhatIsStillStarting(t *testing.T) {
	o := New(nil, &memory{}, &redact.Secrets{}, "")
	o.onPod(podIn(waiting("CrashLoopBackOff"), crashes(4)), false)
	database := podIn(corev1.ContainerState{Running: &corev1.ContainerStateRunning{}}, func(pod *corev1.Pod) {
		pod.ObjectMeta = meta("db")
	})
	o.onPod(database, false)
	if o.stuck(true) != nil {
		t.Error("it is stuck while its database starts")
	}
	database.Status.Conditions = []corev1.PodCondition{{Type: corev1.PodReady, Status: corev1.ConditionTrue}}
	o.onPod(database, false)
	if o.stuck(true) == nil {
		t.Error("it is not stuck once its database is Ready")
	}
}

func TestOnlyALastingMountFailureOfThisPodCounts(t *testing.T) {
	o := New(nil, &memory{}, &redact.Secrets{}, "")
	o.onPod(podIn(waiting("ContainerCreating")), false)
	stuckAfter := func(uid types.UID, count int32) bool {
		o.onWarning(&corev1.Event{ObjectMeta: meta("e"), Reason: "FailedMount", Count: count,
			InvolvedObject: corev1.ObjectReference{Kind: "Pod", Name: "p", UID: uid}}, false)
		return o.stuck(true) != nil
	}
	if passing, anothers, lasting := stuckAfter("p", 1), stuckAfter("earlier", 9), stuckAfter("p", 9); passing ||
		anothers || !lasting {
		t.Errorf("stuck: passing %t, another's %t, lasting %t", passing, anothers, lasting)
	}
}

func TestAJobIsPartOfTheRollout(t *testing.T) {
	o := New(nil, &memory{}, &redact.Secrets{}, "")
	job := &batchv1.Job{ObjectMeta: meta("migrate")}
	job.CreationTimestamp = metav1.Now()
	after := func(condition batchv1.JobConditionType) [2]bool {
		job.Status.Conditions = []batchv1.JobCondition{{Type: condition, Status: corev1.ConditionTrue}}
		o.onJob(job, false)
		return [2]bool{o.waitingOn() != nil, o.stuck(false) != nil}
	}
	if got := [][2]bool{after(""), after(batchv1.JobFailed), after(batchv1.JobComplete)}; !slices.Equal(got,
		[][2]bool{{true, false}, {true, true}, {false, false}}) {
		t.Errorf("awaited and stuck, when running, failed and complete: %v", got)
	}
}

func TestWhenAWorkloadHasConverged(t *testing.T) {
	deployment := func(observed int64, replicas, updated, available int32) *workloadState {
		return deploymentState(&appsv1.Deployment{ObjectMeta: meta("d"), Spec: appsv1.DeploymentSpec{Replicas: new(int32(2))},
			Status: appsv1.DeploymentStatus{ObservedGeneration: observed, Replicas: replicas, UpdatedReplicas: updated,
				AvailableReplicas: available}})
	}
	set := func(partition, updated int32) *workloadState {
		set := &appsv1.StatefulSet{ObjectMeta: meta("s"), Spec: appsv1.StatefulSetSpec{Replicas: new(int32(3))}}
		set.Spec.UpdateStrategy.RollingUpdate = &appsv1.RollingUpdateStatefulSetStrategy{Partition: &partition}
		set.Status = appsv1.StatefulSetStatus{
			ObservedGeneration: 2, Replicas: 3, UpdatedReplicas: updated, AvailableReplicas: 3,
		}
		return statefulSetState(set)
	}
	daemons := func(updated int32) *workloadState {
		return daemonSetState(&appsv1.DaemonSet{ObjectMeta: meta("x"), Status: appsv1.DaemonSetStatus{ObservedGeneration: 2,
			DesiredNumberScheduled: 2, UpdatedNumberScheduled: updated, NumberAvailable: 2}})
	}
	for i, done := range []*workloadState{deployment(2, 2, 2, 2), set(0, 3), set(2, 1), daemons(2)} {
		if !done.Converged {
			t.Errorf("converged case %d: %+v", i, done)
		}
	}
	for i, busy := range []*workloadState{deployment(1, 2, 2, 2), deployment(2, 3, 2, 2), deployment(2, 2, 1, 2),
		deployment(2, 2, 2, 1), set(0, 2), daemons(1)} {
		if busy.Converged {
			t.Errorf("unconverged case %d: %+v", i, busy)
		}
	}
}

func TestABrokenWatchResumesAndRecordsItsGap(t *testing.T) {
	client, recorder := fake.NewClientset(&corev1.Secret{ObjectMeta: meta("s"),
		Data: map[string][]byte{"key": []byte("hunter22")}}), &memory{}
	first := watch.NewFake()
	var watches atomic.Int32
	client.PrependWatchReactor("pods", func(clienttesting.Action) (bool, watch.Interface, error) {
		switch watches.Add(1) {
		case 1:
			return true, first, nil
		case 2:
			recorder.now.Store(int64(time.Second))
			return true, nil, errors.New("the server went away")
		}
		recorder.now.Store(int64(3 * time.Second))
		return false, nil, nil
	})
	secrets := &redact.Secrets{}
	o := New(client, recorder, secrets, "")
	defer o.Close()
	if err := o.Watch(t.Context(), "ns"); err != nil {
		t.Fatal(err)
	}
	if !secrets.Holds("hunter22") {
		t.Error("the value of a Secret in the namespace did not become secret")
	}
	first.Stop()
	if _, err := client.CoreV1().Pods("ns").Create(context.Background(), podIn(corev1.ContainerState{}),
		metav1.CreateOptions{}); err != nil {
		t.Fatal(err)
	}
	recorder.await(t, "the pod made while the watch was down", func(e results.Event) bool { return e.Pod != nil })
	recorder.await(t, "the gap", func(e results.Event) bool {
		return e.Gap != nil && e.Gap.Watch == "pods in ns" && e.Gap.Since == time.Second && e.At == 3*time.Second
	})
	recorder.mu.Lock()
	defer recorder.mu.Unlock()
	if written, err := json.Marshal(recorder.events); err != nil || strings.Contains(string(written), "hunter22") ||
		!strings.Contains(string(written), "Secret/s") {
		t.Errorf("want the Secret's name and not its value: %s %v", written, err)
	}
}
