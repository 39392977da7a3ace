package clusters

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

var errNoSuchPort = errors.New("it has no such TCP port")

// ServicePort is what a client in the cluster dials to reach one port of a Service.
type ServicePort struct {
	Number int32
	// ClusterIPs is empty for a headless Service.
	ClusterIPs []netip.Addr
}

// ResolvePort looks up a Service's port, given by number or by name, as it is now.
// The name of a headless Service leads straight to its pods, so the number is then the one that they listen on.
func (c *Cluster) ResolvePort(ctx context.Context, namespace, name, port string) (ServicePort, error) {
	service, err := c.client.CoreV1().Services(namespace).Get(ctx, name, metav1.GetOptions{})
	if err != nil {
		return ServicePort{}, err
	}
	found, err := findPort(service, port)
	if err != nil {
		return ServicePort{}, err
	}
	if service.Spec.ClusterIP == corev1.ClusterIPNone {
		number, err := c.podPort(ctx, service, found)
		return ServicePort{Number: number}, err
	}
	resolved := ServicePort{Number: found.Port}
	for _, text := range service.Spec.ClusterIPs {
		address, err := netip.ParseAddr(text)
		if err != nil {
			return ServicePort{}, err
		}
		resolved.ClusterIPs = append(resolved.ClusterIPs, address)
	}
	return resolved, nil
}

// podPort reads a named targetPort from the EndpointSlices, since only the pods give it a number.
func (c *Cluster) podPort(ctx context.Context, service *corev1.Service, port corev1.ServicePort) (int32, error) {
	if port.TargetPort.StrVal == "" {
		return port.TargetPort.IntVal, nil
	}
	slices, err := c.endpointSlices(ctx, service.Namespace, service.Name)
	if err != nil {
		return 0, err
	}
	for _, slice := range slices {
		for _, candidate := range slice.Ports {
			if candidate.Port != nil && candidate.Name != nil && *candidate.Name == port.Name {
				return *candidate.Port, nil
			}
		}
	}
	return 0, fmt.Errorf("it is headless, and none of its pods has a port named %q", port.TargetPort.StrVal)
}

// findPort refuses a Service that leads anywhere but to pods, since load must stay within the cluster.
func findPort(service *corev1.Service, port string) (corev1.ServicePort, error) {
	if service.Spec.Type == corev1.ServiceTypeExternalName {
		return corev1.ServicePort{}, errors.New("it is an ExternalName Service; aim at the one behind it")
	}
	if len(service.Spec.Selector) == 0 {
		return corev1.ServicePort{}, errors.New("it has no selector; aim at the Service behind it")
	}
	var known []string
	for _, candidate := range service.Spec.Ports {
		if candidate.Protocol != "" && candidate.Protocol != corev1.ProtocolTCP {
			continue
		}
		number := strconv.Itoa(int(candidate.Port))
		if port == number || (port != "" && port == candidate.Name) {
			return candidate, nil
		}
		if candidate.Name != "" {
			number += " (" + candidate.Name + ")"
		}
		known = append(known, number)
	}
	return corev1.ServicePort{}, fmt.Errorf("%w; it has [%s]", errNoSuchPort, strings.Join(known, ", "))
}
