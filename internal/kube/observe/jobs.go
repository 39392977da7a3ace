package observe

import (
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// jobState is a Job that has not succeeded. A rollout is not over while one, such as a migration, is still to land.
type jobState struct {
	name   string
	failed string
}

// clockSlack allows for the API server's clock and its whole seconds.
const clockSlack = 10 * time.Second

// onJob leaves hooks to Helm, and ignores a CronJob's Jobs and any from before the run.
func (o *Observer) onJob(job *batchv1.Job, gone bool) {
	_, isHook := job.Annotations["helm.sh/hook"]
	owner := metav1.GetControllerOf(job)
	if isHook || (owner != nil && owner.Kind == "CronJob") || job.CreationTimestamp.Add(clockSlack).Before(o.began) {
		return
	}
	state, over := &jobState{name: "Job/" + job.Name}, gone
	for _, condition := range job.Status.Conditions {
		switch {
		case condition.Status != corev1.ConditionTrue:
		case condition.Type == batchv1.JobComplete, condition.Type == batchv1.JobSuspended:
			over = true
		case condition.Type == batchv1.JobFailed:
			state.failed = "it failed: " + condition.Message
		}
	}
	if _, was := o.jobs[string(job.UID)]; was == over {
		o.changed, o.progressed = o.recorder.Now(), o.recorder.Now()
	}
	o.jobs[string(job.UID)] = state
	if over {
		delete(o.jobs, string(job.UID))
	}
}
