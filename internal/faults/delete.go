package faults

import (
	"context"
	"fmt"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"

	"github.com/midflight-dev/midflight/clusters"
)

func init() {
	register("delete-pod", injector{inject: deletePod})
}

func deletePod(ctx context.Context, c *clusters.Cluster, spec Spec, a *Active) error {
	return a.deletePod(ctx, c.Client(), spec.Victim)
}

func (a *Active) deletePod(ctx context.Context, client kubernetes.Interface, v Victim) error {
	// Deleting a pod that is leaving changes nothing, and its own shutdown would then be laid to the fault.
	if state, err := departure(ctx, client, v); err != nil {
		return err
	} else if state != "" {
		return fmt.Errorf("pod %s was %s already", v.name(), state)
	}
	a.Began = time.Now()
	if err := client.CoreV1().Pods(v.Namespace).Delete(ctx, v.Pod, *metav1.NewPreconditionDeleteOptions(v.UID)); err != nil {
		return err
	}
	state, err := departure(ctx, client, v)
	if err != nil {
		return err
	}
	if state == "" {
		return fmt.Errorf("pod %s is not terminating after its deletion", v.name())
	}
	a.Pods, a.Evidence = []string{v.UID}, fmt.Sprintf("The API server showed pod %s as %s after its deletion.", v.name(), state)
	return nil
}

// departure is "terminating", "gone", or empty for a pod that is staying.
func departure(ctx context.Context, client kubernetes.Interface, v Victim) (string, error) {
	pod, err := client.CoreV1().Pods(v.Namespace).Get(ctx, v.Pod, metav1.GetOptions{})
	switch {
	case apierrors.IsNotFound(err), err == nil && string(pod.UID) != v.UID:
		return "gone", nil
	case err == nil && pod.DeletionTimestamp != nil:
		return "terminating", nil
	}
	return "", err
}
