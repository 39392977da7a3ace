package standin

import (
	"context"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// giveAddress ends a wait for a load balancer. It gives a name, since kube-proxy would write rules for an IP address.
func (c *Controller) giveAddress(ctx context.Context, service *corev1.Service) error {
	if service.Spec.Type != corev1.ServiceTypeLoadBalancer || len(service.Status.LoadBalancer.Ingress) > 0 {
		return nil
	}
	c.note(service.Namespace, Note{
		What: "the load balancer of Service/" + service.Name,
		Why:  "this cluster has none, so the Service was given its own DNS name as its address",
	})
	service = service.DeepCopy()
	address := corev1.LoadBalancerIngress{Hostname: service.Name + "." + service.Namespace + ".svc"}
	service.Status.LoadBalancer.Ingress = []corev1.LoadBalancerIngress{address}
	_, err := c.client.CoreV1().Services(service.Namespace).UpdateStatus(ctx, service, metav1.UpdateOptions{})
	if err != nil {
		return fmt.Errorf("giving Service %s/%s an address: %w", service.Namespace, service.Name, err)
	}
	return nil
}
