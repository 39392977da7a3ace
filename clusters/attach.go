package clusters

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/kind/pkg/cluster/nodes"
)

const attachTimeout = 30 * time.Second

// ErrBadKubeconfig tells a file that is at fault from a cluster that cannot be reached.
var ErrBadKubeconfig = errors.New("reading the kubeconfig")

// Attach uses the cluster of the given kubeconfig's current context, and will never delete it.
// Exec, Trace and LoadImage work if its nodes are kind containers of the local engine.
func Attach(ctx context.Context, kubeconfig string) (*Cluster, error) {
	return AttachContext(ctx, kubeconfig, "")
}

// AttachContext is Attach for a named context. The kubeconfig may be a list of files, as in $KUBECONFIG.
func AttachContext(ctx context.Context, kubeconfig, name string) (_ *Cluster, err error) {
	if kubeconfig == "" {
		return nil, errors.New("attaching needs the path of a kubeconfig; no default is assumed")
	}
	paths := filepath.SplitList(kubeconfig)
	for i := range paths {
		paths[i], err = filepath.Abs(paths[i])
		if err != nil {
			return nil, err
		}
	}
	c := newCluster(strings.Join(paths, string(filepath.ListSeparator)))
	c.context, c.info.Attached = name, true
	c.info.Name, err = c.connect()
	if err != nil {
		return nil, fmt.Errorf("%w %s: %w", ErrBadKubeconfig, kubeconfig, err)
	}
	ctx, cancel := context.WithTimeout(ctx, attachTimeout)
	defer cancel()
	c.info.Kubernetes, err = c.serverVersion(ctx)
	if err != nil {
		return nil, fmt.Errorf("attaching to %s: %w", c.info.Name, err)
	}
	list, err := c.client.CoreV1().Nodes().List(ctx, metav1.ListOptions{})
	// The tenant of one namespace can still send load from inside it.
	if apierrors.IsForbidden(err) {
		return c, nil
	}
	if err != nil {
		return nil, fmt.Errorf("attaching to %s: %w", c.info.Name, err)
	}
	c.info.Nodes = len(list.Items)
	c.engine, c.nodes = localNodes(ctx, list.Items)
	return c, nil
}

// localNodes returns the containers that are these nodes, or none unless every node is one.
func localNodes(ctx context.Context, members []corev1.Node) (engine, []nodes.Node) {
	if len(members) == 0 {
		return "", nil
	}
	// A provider ID is kind://ENGINE/CLUSTER/NODE.
	id, isKind := strings.CutPrefix(members[0].Spec.ProviderID, "kind://")
	parts := strings.Split(id, "/")
	if !isKind || len(parts) != 3 {
		return "", nil
	}
	e, err := detectEngine(ctx)
	if err != nil || e.ping(ctx) != nil {
		return "", nil
	}
	containers, err := e.kindNodes(parts[1])
	if err != nil || len(containers) != len(members) {
		return "", nil
	}
	for _, container := range containers {
		id := "kind://" + parts[0] + "/" + parts[1] + "/" + container.String()
		i := slices.IndexFunc(members, func(member corev1.Node) bool { return member.Spec.ProviderID == id })
		if i < 0 || !e.sameMachine(ctx, container, &members[i]) {
			return "", nil
		}
	}
	return e, containers
}

// sameMachine compares machine IDs too, because kind clusters on two hosts often share their names and addresses.
func (e engine) sameMachine(ctx context.Context, container nodes.Node, member *corev1.Node) bool {
	v4, v6, err := container.IP()
	internal := addressesOf(member, corev1.NodeInternalIP)
	if err != nil || (!slices.Contains(internal, v4) && !slices.Contains(internal, v6)) {
		return false
	}
	id, err := e.run(ctx, "exec", container.String(), "cat", "/etc/machine-id")
	return err == nil && strings.TrimSpace(id) == member.Status.NodeInfo.MachineID
}

func addressesOf(node *corev1.Node, kind corev1.NodeAddressType) []string {
	var addresses []string
	for _, address := range node.Status.Addresses {
		if address.Type == kind {
			addresses = append(addresses, address.Address)
		}
	}
	return addresses
}
