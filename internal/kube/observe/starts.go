package observe

import (
	"regexp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/midflight-dev/midflight/results"
)

// podStart is what only its events tell of a pod that has not started.
type podStart struct {
	pulling bool
	// pullError is the registry's latest answer, which the status drops while the kubelet backs off.
	pullError string
	// awaitsNode is true once an autoscaler has begun to add a node for it.
	awaitsNode bool
}

// These are the words of Kubernetes and of registries, for which there are no fields.
var (
	failedPull = regexp.MustCompile(`^Failed to pull image`)
	// A layer that is not found is no such word, since containerd keeps a mirror's 404 over the registry's own error.
	noSuchImage = regexp.MustCompile(`failed to resolve .*: not found|manifest unknown|no match for platform`)
	lacksRoom   = regexp.MustCompile(`Insufficient |Too many pods|no nodes available`)
	// Kubernetes taints a node that is starting or short of something under these prefixes.
	troubleTaint = regexp.MustCompile(`\bnode\.(cloudprovider\.)?kubernetes\.io/`)
)

func (o *Observer) onPodEvent(event *corev1.Event, gone bool) {
	uid := string(event.InvolvedObject.UID)
	start := o.starts[uid]
	switch {
	case gone:
		delete(o.starts, uid)
		return
	case event.Reason == "Pulling", event.Reason == "Pulled":
		start.pulling = event.Reason == "Pulling"
	case event.Reason == "Failed" && failedPull.MatchString(event.Message):
		start.pulling, start.pullError = false, event.Message
	case event.Reason == "TriggeredScaleUp", event.Reason == "Nominated":
		start.awaitsNode = true
	default:
		return
	}
	o.starts[uid] = start
}

// isArriving reports whether a pod is waiting for something that is under way outside it: an image, or a node.
func (o *Observer) isArriving(pod *podState) bool {
	start := o.starts[pod.UID]
	isCreating := slices.ContainsFunc(pod.Containers, func(c results.Container) bool {
		return c.Waiting == "ContainerCreating" || c.Waiting == "PodInitializing"
	})
	return (start.pulling && isCreating) || (start.awaitsNode && pod.Unschedulable != "")
}

func (o *Observer) onNode(node *corev1.Node, gone bool) {
	isTrouble := func(taint corev1.Taint) bool { return troubleTaint.MatchString(taint.Key) }
	delete(o.troubledNodes, node.Name)
	if !gone && slices.ContainsFunc(node.Spec.Taints, isTrouble) {
		o.troubledNodes[node.Name] = true
	}
}

// lacksNode reads the scheduler's reason. Newer schedulers do not name a taint, so the nodes must show it.
func (o *Observer) lacksNode(reason string) bool {
	return lacksRoom.MatchString(reason) || troubleTaint.MatchString(reason) ||
		(strings.Contains(reason, "untolerated taint(s)") && len(o.troubledNodes) > 0)
}
