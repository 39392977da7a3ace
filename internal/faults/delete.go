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
	client, v := c.Client(), spec.Victim
	// Deleting a pod that is leaving changes nothing, and the fault would be blamed for that pod's own shutdown.
	state, err := presenceOf(ctx, client, v)
	if err != nil {
		return err
	}
	if state != staying {
		return fmt.Errorf("pod %s was %s already; choose another event or victim", v.name(), state)
	}
	a.Began = time.Now()
	err = client.CoreV1().Pods(v.Namespace).Delete(ctx, v.Pod, *metav1.NewPreconditionDeleteOptions(v.UID))
	if err != nil {
		return fmt.Errorf("deleting pod %s: %w", v.name(), err)
	}
	state, err = presenceOf(ctx, client, v)
	if err != nil {
		return err
	}
	if state == staying {
		return fmt.Errorf("pod %s is not terminating after its deletion", v.name())
	}
	a.Pods = []string{v.UID}
	a.Evidence = fmt.Sprintf("The API server showed pod %s as %s after its deletion.", v.name(), state)
	return nil
}

// presence says how far a pod's deletion has come.
type presence string

const (
	staying     presence = "staying"
	terminating presence = "terminating"
	gone        presence = "gone"
)

func presenceOf(ctx context.Context, client kubernetes.Interface, v Victim) (presence, error) {
	pod, err := client.CoreV1().Pods(v.Namespace).Get(ctx, v.Pod, metav1.GetOptions{})
	switch {
	case apierrors.IsNotFound(err):
		return gone, nil
	case err != nil:
		return "", fmt.Errorf("reading pod %s: %w", v.name(), err)
	case string(pod.UID) != v.UID:
		return gone, nil
	case pod.DeletionTimestamp != nil:
		return terminating, nil
	}
	return staying, nil
}
