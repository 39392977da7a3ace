package clusters

import (
	"bytes"
	"cmp"
	"context"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"golang.org/x/net/dns/dnsmessage"
	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/version"

	"github.com/midflight-dev/midflight/internal/interrupt"
)

const (
	readyTimeout = 5 * time.Minute
)

func (c *Cluster) serverVersion(ctx context.Context) (string, error) {
	body, err := c.client.Discovery().RESTClient().Get().AbsPath("/version").DoRaw(ctx)
	var info version.Info
	if err == nil {
		err = json.Unmarshal(body, &info)
	}
	if err != nil {
		return "", fmt.Errorf("asking the API server for its version: %w", err)
	}
	return info.GitVersion, nil
}

func (c *Cluster) waitUntilUsable(ctx context.Context, config Config) error {
	for _, stage := range []struct {
		name  string
		check func(context.Context) error
	}{
		{"the nodes", c.nodesReady},
		{"the default ServiceAccount", c.serviceAccountReady},
		{"kube-proxy", c.proxyRolledOut},
		{"DNS", func(ctx context.Context) error { return c.dnsWorks(ctx, cmp.Or(config.DNSDomain, "cluster.local")) }},
	} {
		config.progress("waiting for %s", stage.name)
		if err := interrupt.Poll(ctx, readyTimeout, stage.check); err != nil {
			return fmt.Errorf("waiting for %s: %w", stage.name, err)
		}
	}
	return nil
}

func (c *Cluster) nodesReady(ctx context.Context) error {
	list, err := c.client.CoreV1().Nodes().List(ctx, metav1.ListOptions{})
	if err != nil {
		return err
	}
	if len(list.Items) < c.info.Nodes {
		return fmt.Errorf("%d of %d have joined", len(list.Items), c.info.Nodes)
	}
	for _, node := range list.Items {
		if !isReady(&node) {
			return fmt.Errorf("%s is not Ready", node.Name)
		}
		for _, taint := range node.Spec.Taints {
			if taint.Key == corev1.TaintNodeNotReady {
				return fmt.Errorf("%s still has the taint %s", node.Name, taint.Key)
			}
		}
	}
	return nil
}

func isReady(node *corev1.Node) bool {
	for _, condition := range node.Status.Conditions {
		if condition.Type == corev1.NodeReady {
			return condition.Status == corev1.ConditionTrue
		}
	}
	return false
}

func (c *Cluster) serviceAccountReady(ctx context.Context) error {
	_, err := c.client.CoreV1().ServiceAccounts(metav1.NamespaceDefault).Get(ctx, "default", metav1.GetOptions{})
	return err
}

func (c *Cluster) endpointSlices(ctx context.Context, namespace, service string) ([]discoveryv1.EndpointSlice, error) {
	ofService := metav1.ListOptions{LabelSelector: discoveryv1.LabelServiceName + "=" + service}
	list, err := c.client.DiscoveryV1().EndpointSlices(namespace).List(ctx, ofService)
	if err != nil {
		return nil, err
	}
	return list.Items, nil
}

// dnsWorks resolves a name from every node through the DNS Service's address, which also proves that node's kube-proxy.
func (c *Cluster) dnsWorks(ctx context.Context, domain string) error {
	slices, err := c.endpointSlices(ctx, metav1.NamespaceSystem, "kube-dns")
	if err != nil {
		return err
	}
	if !anyReady(slices) {
		c.hurryProbes(ctx, slices)
		return errors.New("no CoreDNS pod is Ready")
	}
	service, err := c.client.CoreV1().Services(metav1.NamespaceSystem).Get(ctx, "kube-dns", metav1.GetOptions{})
	if err != nil {
		return err
	}
	return c.eachNode(func(node string) error {
		return c.resolve(ctx, node, service.Spec.ClusterIP, "kubernetes.default.svc."+domain+".")
	})
}

// hurryProbes saves up to CoreDNS's probe period of 10 s, since the kubelet probes an unready pod whenever it changes.
// The annotation changes once a second. If it cannot be set, the wait is only longer.
func (c *Cluster) hurryProbes(ctx context.Context, slices []discoveryv1.EndpointSlice) {
	patch := fmt.Appendf(nil, `{"metadata": {"annotations": {"midflight.dev/probe-now": "%d"}}}`, time.Now().Unix())
	for _, slice := range slices {
		for _, endpoint := range slice.Endpoints {
			if pod := endpoint.TargetRef; pod != nil {
				pods := c.client.CoreV1().Pods(pod.Namespace)
				_, _ = pods.Patch(ctx, pod.Name, types.MergePatchType, patch, metav1.PatchOptions{})
			}
		}
	}
}

func anyReady(slices []discoveryv1.EndpointSlice) bool {
	for _, slice := range slices {
		for _, endpoint := range slice.Endpoints {
			if ready := endpoint.Conditions.Ready; ready == nil || *ready {
				return true
			}
		}
	}
	return false
}

// resolve speaks DNS over bash's TCP, because a node has no dig. It reads the answer's length and header: 14 bytes.
func (c *Cluster) resolve(ctx context.Context, node, server, host string) error {
	name, err := dnsmessage.NewName(host)
	if err != nil {
		return err
	}
	question := dnsmessage.Question{Name: name, Type: dnsmessage.TypeSRV, Class: dnsmessage.ClassINET}
	query, err := (&dnsmessage.Message{Questions: []dnsmessage.Question{question}}).Pack()
	if err != nil {
		return err
	}
	const script = `exec 3<>"/dev/tcp/$0/53" && cat >&3 && head -c 14 <&3`
	cmd := c.engine.command(ctx, "exec", "-i", node, "timeout", "1", "bash", "-c", script, server)
	cmd.Stdin = bytes.NewReader(append(binary.BigEndian.AppendUint16(nil, uint16(len(query))), query...))
	answer, err := output(ctx, cmd)
	if err != nil {
		return fmt.Errorf("asking %s for %s: %w", server, host, err)
	}
	if len(answer) < 14 || answer[8:10] == "\x00\x00" { // These two bytes count the answers.
		return fmt.Errorf("%s does not know %s", server, host)
	}
	return nil
}
