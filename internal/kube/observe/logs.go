package observe

import (
	"bytes"
	"context"
	"io"
	"slices"
	"sync"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	"github.com/midflight-dev/midflight/results"
)

const (
	logTail        = 256 << 10
	mostLogStreams = 400
	// earlierLines is how far back a log is read when following begins.
	earlierLines = 200
)

// logKeeper follows containers' logs as they are written, because a pod's log goes with the pod.
type logKeeper struct {
	on       bool
	streams  int
	followed map[string]bool  // by container ID
	tails    map[string]*tail // by log path, so that a restart adds to the same one
	// waiting holds the latest state of each pod until following begins.
	waiting map[string]*corev1.Pod
}

// KeepLogs starts to follow the log of every container, now and to come.
func (o *Observer) KeepLogs() {
	o.mu.Lock()
	defer o.mu.Unlock()
	waiting := o.logs.waiting
	o.logs = logKeeper{on: true, followed: map[string]bool{}, tails: map[string]*tail{}}
	for uid, raw := range waiting {
		if state := o.pods[uid]; state != nil {
			o.followLogs(raw, state.Pod)
		}
	}
}

func (o *Observer) followLogs(raw *corev1.Pod, pod *results.Pod) {
	if !o.logs.on {
		if o.logs.waiting == nil {
			o.logs.waiting = map[string]*corev1.Pod{}
		}
		o.logs.waiting[pod.UID] = raw
		return
	}
	for _, status := range slices.Concat(raw.Status.InitContainerStatuses, raw.Status.ContainerStatuses) {
		// A stream that is still open keeps its own tail.
		if pod.Gone {
			delete(o.logs.followed, status.ContainerID)
			delete(o.logs.tails, results.LogPath(pod, status.Name))
		}
		if pod.Gone || status.ContainerID == "" || o.logs.followed[status.ContainerID] || o.logs.streams >= mostLogStreams {
			continue
		}
		path := results.LogPath(pod, status.Name)
		if o.logs.tails[path] == nil {
			o.logs.tails[path] = &tail{}
		}
		kept := o.logs.tails[path]
		o.logs.followed[status.ContainerID] = true
		o.logs.streams++
		o.spawn(func(ctx context.Context) { o.copyLog(ctx, pod, status, kept) })
	}
}

func (o *Observer) copyLog(ctx context.Context, pod *results.Pod, status corev1.ContainerStatus, kept *tail) {
	container := status.Name
	options := &corev1.PodLogOptions{
		Container: container, Follow: true, Timestamps: true, TailLines: ptr.To[int64](earlierLines),
	}
	// A log is evidence, and the run goes on without it: the stream ends in an error whenever the pod or the run does.
	if stream, err := o.client.CoreV1().Pods(pod.Namespace).GetLogs(pod.Name, options).Stream(ctx); err == nil {
		_, _ = io.Copy(kept, stream)
		stream.Close()
	}
	kept.mu.Lock()
	if len(kept.text) > 0 {
		if ctx.Err() == nil {
			kept.text = append(kept.text, results.LogEnd(status.ContainerID)...)
		}
		o.recorder.Log(pod, container, kept.text)
	}
	kept.mu.Unlock()
	o.mu.Lock()
	defer o.mu.Unlock()
	o.logs.streams--
}

// tail keeps the last whole lines that were written to it.
type tail struct {
	mu   sync.Mutex
	text []byte
}

func (t *tail) Write(more []byte) (int, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.text = append(t.text, more...)
	if len(t.text) > 2*logTail {
		_, rest, _ := bytes.Cut(t.text[len(t.text)-logTail:], []byte("\n"))
		t.text = append(t.text[:0], rest...)
	}
	return len(more), nil
}
