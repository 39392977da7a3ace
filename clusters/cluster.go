// Package clusters makes kind clusters or attaches to existing ones, loads images into them,
// and opens a way to a Service through kube-proxy. It never reads or writes ~/.kube/config or $KUBECONFIG.
package clusters

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"al.essio.dev/pkg/shellescape"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	"sigs.k8s.io/kind/pkg/cluster/nodes"

	"github.com/midflight-dev/midflight/internal/kube/standin"
	"github.com/midflight-dev/midflight/results"
)

// ErrNoNodeAccess means that the cluster's nodes are not kind containers of the local engine.
var ErrNoNodeAccess = errors.New("the cluster's nodes are not kind containers of the local engine")

const deleteTimeout = 2 * time.Minute

// Cluster is a running Kubernetes cluster. It is safe for concurrent use.
type Cluster struct {
	// context is empty for the current one of the kubeconfig.
	context    string
	info       results.Cluster
	kubeconfig string
	rest       *rest.Config
	client     kubernetes.Interface
	routeLag   time.Duration

	engine engine
	nodes  []nodes.Node // a control plane first; empty without node access

	portTurn atomic.Uint32

	// loading is held while an image loads.
	loading chan struct{}
	// loaded gives the source's ID for the full name of each image.
	loaded     map[string]string
	identities identities

	// These two are unset for an attached cluster.
	mirror   mirror
	standIns *standin.Controller

	mu       sync.Mutex
	folder   string
	watchdog *watchdog // nil unless the cluster is still ours to delete
	// keptName is set for the cluster of a Kept lease, and keeps once its present release is to stay.
	keptName string
	keeps    bool
}

func newCluster(kubeconfig string) *Cluster {
	c := &Cluster{kubeconfig: kubeconfig, loading: make(chan struct{}, 1), loaded: map[string]string{}}
	c.portTurn.Store(rand.Uint32N(1 << 16)) // Processes that attach in turn start on different ports.
	return c
}

// connect builds the clients from the cluster's kubeconfig alone, and returns the name of its context.
func (c *Cluster) connect() (string, error) {
	file, err := readKubeconfig(c.kubeconfig, c.context)
	if err != nil {
		return "", err
	}
	c.rest, err = clientcmd.NewDefaultClientConfig(*file, &clientcmd.ConfigOverrides{}).ClientConfig()
	if err != nil {
		return "", err
	}
	c.rest.QPS, c.rest.Burst = 1000, 2000
	c.rest.WarningHandler = rest.NoWarnings{}
	c.client, err = kubernetes.NewForConfig(c.rest)
	return file.CurrentContext, err
}

// Info describes the cluster for a run's records. Namespace is left for the run to fill.
func (c *Cluster) Info() results.Cluster { return c.info }

// Kubeconfig is the absolute path of the cluster's kubeconfig, or a list of them.
func (c *Cluster) Kubeconfig() string { return c.kubeconfig }

// RESTConfig returns a copy of the client configuration, which does not throttle and prints no API warnings.
func (c *Cluster) RESTConfig() *rest.Config { return rest.CopyConfig(c.rest) }

// Client returns a client of the cluster.
func (c *Cluster) Client() kubernetes.Interface { return c.client }

// Keep lets the cluster outlive this process, and says how to reach it and how to delete it.
func (c *Cluster) Keep() (howToReach string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	reach := fmt.Sprintf("Reach cluster %s with:\n  kubectl --kubeconfig %s get pods --all-namespaces\n",
		c.info.Name, shellescape.Quote(c.kubeconfig))
	if c.info.Attached {
		return reach
	}
	if c.keptName != "" {
		c.keeps = true
		return reach + "The next run with --cluster " + c.keptName + " removes the release.\n"
	}
	if c.watchdog != nil {
		c.watchdog.disarm()
		c.watchdog = nil
	}
	return fmt.Sprintf("%sDelete it with:\n  %[2]s rm -f -v $(%[2]s ps -aq --filter label=%s=%s) && rm -r %s\n",
		reach, c.engine, clusterLabel, c.info.Name, shellescape.Quote(c.folder))
}

func (c *Cluster) keepsRelease() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.keeps
}

// stopServing ends this process's work for the cluster.
func (c *Cluster) stopServing() {
	if c.standIns != nil {
		c.standIns.Stop()
	}
	c.mirror.stop()
}

// Delete removes a cluster that Create made. It does nothing to one that is attached, kept or deleted already.
func (c *Cluster) Delete() error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.watchdog == nil {
		return nil
	}
	c.stopServing()
	ctx, cancel := context.WithTimeout(context.Background(), deleteTimeout)
	defer cancel()
	if err := errors.Join(c.removeContainers(ctx), os.RemoveAll(c.folder)); err != nil {
		return fmt.Errorf("deleting cluster %s: %w", c.info.Name, err) // The watchdog tries again at exit.
	}
	c.watchdog.release()
	c.watchdog = nil
	return nil
}

// removeContainers lists again after removing, because a node that is still being made can appear meanwhile.
func (c *Cluster) removeContainers(ctx context.Context) error {
	var failure error
	for attempt := 0; ; attempt++ {
		names, err := c.engine.containers(ctx, c.info.Name)
		if err != nil || len(names) == 0 {
			return err
		}
		if attempt == 2 {
			return errors.Join(fmt.Errorf("still there: %s", strings.Join(names, ", ")), failure)
		}
		if c.watchdog != nil {
			c.watchdog.saw(names)
		}
		_, failure = c.engine.run(ctx, append([]string{"rm", "-f", "-v"}, names...)...)
	}
}
