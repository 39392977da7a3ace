package agentjob

import (
	"cmp"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/midflight-dev/midflight/scenarios"
)

// Label is on the Job and its pods. Its value is the run's ID.
const Label = "midflight.dev/agents"

const (
	container    = "agent"
	ownProgram   = "/app"
	copyFolder   = "/midflight"
	socketFolder = "/socket"
	socket       = socketFolder + "/agent"
	nobody       = 65532
	// defaultCPU is also the agent's share of a busy node. With less it would fall behind there.
	defaultCPU scenarios.Millicores = 100
	// keptFor is how long Kubernetes leaves a Job that has ended, if the harness is not there to remove it.
	keptFor      = 2 * time.Minute
	controlPlane = "node-role.kubernetes.io/control-plane"
)

// Spec is the Job to make.
type Spec struct {
	scenarios.Agents
	Namespace, RunID string
	// FirstWait is how long an agent waits to hear from the harness, and Grace how long it may take to leave.
	FirstWait, Grace time.Duration
	// OnControlPlane keeps the agents off the workers, which faults may take away.
	OnControlPlane bool
	// Within, if it is set, is an image that the agent runs in, so that it can run that image's commands.
	Within string
	// Sidecar may be nil.
	Sidecar *Sidecar
}

// Sidecar is a second container in each pod, with a ServiceAccount for it to read the cluster by.
type Sidecar struct {
	Name, Image, Account string
	Args                 []string
}

func (s Spec) name() string { return "midflight-agents-" + s.RunID }

func (s Spec) ownLabels() map[string]string { return map[string]string{Label: s.RunID} }

func (s Spec) manifest() *batchv1.Job {
	count := new(int32(s.Count))
	podLabels := labels.Merge(s.Labels, s.ownLabels())
	return &batchv1.Job{
		ObjectMeta: metav1.ObjectMeta{Name: s.name(), Labels: s.ownLabels()},
		Spec: batchv1.JobSpec{
			CompletionMode: new(batchv1.IndexedCompletion), Completions: count, Parallelism: count,
			// An agent that ends is not replaced, and does not take the others with it.
			BackoffLimitPerIndex: new(int32(0)), BackoffLimit: count,
			TTLSecondsAfterFinished: new(int32(keptFor.Seconds())),
			Template:                corev1.PodTemplateSpec{ObjectMeta: metav1.ObjectMeta{Labels: podLabels}, Spec: s.pod()},
		},
	}
}

func (s Spec) pod() corev1.PodSpec {
	pod := corev1.PodSpec{
		RestartPolicy: corev1.RestartPolicyNever, TerminationGracePeriodSeconds: new(int64(s.Grace.Seconds()) + 5),
		AutomountServiceAccountToken: new(false), EnableServiceLinks: new(false), NodeSelector: s.NodeSelector,
		// The pod is never Ready, so that no Service routes to it, whatever labels it is given.
		ReadinessGates: []corev1.PodReadinessGate{{ConditionType: "midflight.dev/never"}},
		SecurityContext: &corev1.PodSecurityContext{
			RunAsNonRoot: new(true), RunAsUser: new(int64(nobody)), RunAsGroup: new(int64(nobody)),
			SeccompProfile: &corev1.SeccompProfile{Type: corev1.SeccompProfileTypeRuntimeDefault},
		},
		TopologySpreadConstraints: []corev1.TopologySpreadConstraint{{
			MaxSkew: 1, TopologyKey: corev1.LabelHostname, WhenUnsatisfiable: corev1.ScheduleAnyway,
			LabelSelector: &metav1.LabelSelector{MatchLabels: s.ownLabels()},
		}},
		Volumes: []corev1.Volume{{
			Name: "socket", VolumeSource: corev1.VolumeSource{
				EmptyDir: &corev1.EmptyDirVolumeSource{Medium: corev1.StorageMediumMemory},
			},
		}},
		Containers: []corev1.Container{s.agentContainer()},
	}
	if s.Within != "" {
		s.moveWithin(&pod)
	}
	if s.Sidecar != nil {
		sidecar := newContainer(s.Sidecar.Name, s.Sidecar.Image, defaultCPU)
		sidecar.Args = s.Sidecar.Args
		pod.Containers = append(pod.Containers, sidecar)
		pod.ServiceAccountName, pod.AutomountServiceAccountToken = s.Sidecar.Account, new(true)
		pod.SecurityContext.Sysctls = []corev1.Sysctl{{Name: "net.ipv4.ip_unprivileged_port_start", Value: "0"}}
	}
	if s.PullSecret != "" {
		pod.ImagePullSecrets = []corev1.LocalObjectReference{{Name: s.PullSecret}}
	}
	taints := s.Tolerate
	if s.OnControlPlane && len(s.NodeSelector) == 0 {
		pod.NodeSelector, taints = map[string]string{controlPlane: ""}, append([]string{controlPlane}, taints...)
	}
	for _, key := range taints {
		pod.Tolerations = append(pod.Tolerations, corev1.Toleration{Key: key, Operator: corev1.TolerationOpExists})
	}
	return pod
}

// program is the path of the agent's program in its container.
func (s Spec) program() string {
	if s.Within != "" {
		return copyFolder + "/agent"
	}
	return ownProgram
}

// moveWithin has the agent's own image hand its program to a container of the other.
func (s Spec) moveWithin(pod *corev1.PodSpec) {
	mount := corev1.VolumeMount{Name: "program", MountPath: copyFolder}
	pod.Volumes = append(pod.Volumes, corev1.Volume{
		Name: mount.Name, VolumeSource: corev1.VolumeSource{EmptyDir: &corev1.EmptyDirVolumeSource{}},
	})
	copier := newContainer("copy", s.Image, defaultCPU)
	copier.Command, copier.VolumeMounts = []string{ownProgram, "copy", s.program()}, []corev1.VolumeMount{mount}
	pod.InitContainers = []corev1.Container{copier}
	agent := &pod.Containers[0]
	agent.Image, agent.VolumeMounts = s.Within, append(agent.VolumeMounts, mount)
	agent.SecurityContext.ReadOnlyRootFilesystem = nil
}

func (s Spec) agentContainer() corev1.Container {
	agent := newContainer(container, s.Image, cmp.Or(s.CPU, defaultCPU))
	agent.Command = []string{s.program(), "serve", socket, s.FirstWait.String()}
	agent.VolumeMounts = []corev1.VolumeMount{{Name: "socket", MountPath: socketFolder}}
	return agent
}

func newContainer(name, image string, cpu scenarios.Millicores) corev1.Container {
	return corev1.Container{
		Name: name, Image: image,
		TerminationMessagePolicy: corev1.TerminationMessageFallbackToLogsOnError,
		// It has no limit, since an agent that is throttled falls behind.
		Resources: corev1.ResourceRequirements{Requests: corev1.ResourceList{
			corev1.ResourceCPU:    *resource.NewMilliQuantity(int64(cpu), resource.DecimalSI),
			corev1.ResourceMemory: resource.MustParse("64Mi"),
		}},
		SecurityContext: &corev1.SecurityContext{
			AllowPrivilegeEscalation: new(false), ReadOnlyRootFilesystem: new(true),
			Capabilities: &corev1.Capabilities{Drop: []corev1.Capability{"ALL"}},
		},
	}
}
