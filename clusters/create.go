package clusters

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"
	"sigs.k8s.io/kind/pkg/apis/config/v1alpha4"
	"sigs.k8s.io/kind/pkg/cluster"
	kindexec "sigs.k8s.io/kind/pkg/exec"

	"github.com/midflight-dev/midflight/internal/interrupt"
	"github.com/midflight-dev/midflight/results"
)

// abortTimeout bounds the wait for kind to notice that its nodes are gone. After it, they are left to the watchdog.
const abortTimeout = 30 * time.Second

// Create makes a kind cluster and returns once pods can run on it and find each other by name.
// If it fails, or ctx ends first, nothing is left. A cluster that is neither deleted nor kept ends with this process.
func Create(ctx context.Context, config Config) (*Cluster, error) { return create(ctx, config, nil) }

func create(ctx context.Context, config Config, base *v1alpha4.Cluster) (*Cluster, error) {
	if err := config.validate(); err != nil {
		return nil, err
	}
	e, err := detectEngine(ctx)
	if err != nil {
		return nil, err
	}
	if err := e.ping(ctx); err != nil {
		return nil, err
	}
	kind := config.kindConfig(base)
	for _, node := range kind.Nodes {
		if err := pullNodeImage(ctx, e, node.Image, config); err != nil {
			return nil, err
		}
	}
	kubernetes, err := versionIn(ctx, e, kind.Nodes[0].Image)
	if err != nil {
		return nil, err
	}
	if err := config.checkVersion(kind.Nodes[0].Image, "v"+kubernetes.String()); err != nil {
		return nil, err
	}
	// A user's own kind configuration may tell the kubelet to accept cgroup v1.
	if err := checkCgroups(ctx, e, kubernetes); err != nil && base == nil {
		return nil, fmt.Errorf("%w. %s", err, cgroupFix)
	}
	enableAdmissionPolicies(kind, kubernetes)
	c, err := reserve(e, kind)
	if err != nil {
		return nil, err
	}
	c.routeLag = config.RouteLag
	if err := c.start(ctx, config, kind); err != nil {
		return nil, errors.Join(fmt.Errorf("creating cluster %s: %w", c.info.Name, err), c.Delete())
	}
	return c, nil
}

// reserve names a cluster and arms its clean-up, before there is anything to clean up.
func reserve(e engine, kind *v1alpha4.Cluster) (*Cluster, error) {
	name := "midflight-" + randomSuffix()
	temp, err := filepath.Abs(os.TempDir())
	if err != nil {
		return nil, err
	}
	folder, err := os.MkdirTemp(temp, name+"-")
	if err != nil {
		return nil, fmt.Errorf("making a folder for the kubeconfig: %w", err)
	}
	c := newCluster(filepath.Join(folder, "kubeconfig"))
	c.engine, c.folder = e, folder
	c.info = results.Cluster{Name: name, Nodes: len(kind.Nodes), NodeImage: kind.Nodes[0].Image}
	c.watchdog, err = startWatchdog(e, name, folder, len(kind.Nodes))
	if err != nil {
		return nil, errors.Join(err, os.Remove(folder))
	}
	return c, nil
}

func randomSuffix() string { return strings.ToLower(rand.Text()[:6]) }

func (c *Cluster) start(ctx context.Context, config Config, kind *v1alpha4.Cluster) error {
	// Everything that carries this name will be deleted, so it must be nobody else's.
	if taken, err := c.engine.containers(ctx, c.info.Name); err != nil || len(taken) > 0 {
		c.watchdog.disarm()
		c.watchdog = nil
		if err == nil {
			err = errors.New("another cluster has this name")
		}
		return errors.Join(err, os.Remove(c.folder))
	}
	config.progress("creating cluster %s from %s", c.info.Name, c.info.NodeImage)
	if err := c.runKindWithMirrors(ctx, kind); err != nil {
		return err
	}
	if _, err := c.connect(); err != nil {
		return fmt.Errorf("reading its kubeconfig: %w", err)
	}
	err := c.weighProxy(ctx)
	if err != nil {
		return err
	}
	c.nodes, err = c.engine.kindNodes(c.info.Name)
	if err != nil {
		return err
	}
	c.watchdog.saw(c.nodeNames())
	c.info.Kubernetes, err = c.serverVersion(ctx)
	if err != nil {
		return err
	}
	if err := c.startMirrors(ctx); err != nil {
		return fmt.Errorf("starting the nodes' registry mirrors: %w", err)
	}
	if err := c.startStandIns(ctx); err != nil {
		return err
	}
	work, ctx := errgroup.WithContext(ctx)
	work.Go(func() error { return c.waitUntilUsable(ctx, config) })
	work.Go(func() error { return c.loadImages(ctx, config.Images) })
	return work.Wait()
}

// runKindWithMirrors leaves containerd's configuration alone if the user's own kind configuration patches it.
func (c *Cluster) runKindWithMirrors(ctx context.Context, kind *v1alpha4.Cluster) error {
	if len(kind.ContainerdConfigPatches)+len(kind.ContainerdConfigPatchesJSON6902) > 0 {
		return c.runKindWithSinks(ctx, kind)
	}
	configuring, stop := context.WithCancel(ctx)
	defer stop()
	done := make(chan error, 1)
	go func() {
		done <- interrupt.Poll(configuring, readyTimeout, func(ctx context.Context) error {
			return c.useHostsFolder(ctx, len(kind.Nodes))
		})
	}()
	if err := c.runKindWithSinks(ctx, kind); err != nil {
		stop()
		<-done
		return err
	}
	if err := <-done; err != nil {
		return fmt.Errorf("pointing containerd at the nodes' registry mirrors: %w", err)
	}
	return nil
}

// runKind makes up for kind's taking no context: with its containers removed, its next command fails.
func (c *Cluster) runKind(ctx context.Context, kind *v1alpha4.Cluster) error {
	done := make(chan error, 1)
	go func() {
		done <- c.engine.kind().Create(c.info.Name, cluster.CreateWithV1Alpha4Config(kind),
			cluster.CreateWithKubeconfigPath(c.kubeconfig), cluster.CreateWithRetain(true))
	}()
	select {
	case err := <-done:
		if ctx.Err() != nil {
			return context.Cause(ctx) // Ctrl-C reaches kind's commands too.
		}
		return withCommandOutput(err)
	case <-ctx.Done():
	}
	abort, cancel := context.WithTimeout(context.WithoutCancel(ctx), abortTimeout)
	defer cancel()
	for {
		_ = c.removeContainers(abort) // Delete follows, and reports what is left.
		select {
		case <-done:
			return context.Cause(ctx)
		case <-abort.Done():
			return context.Cause(ctx)
		case <-time.After(200 * time.Millisecond):
		}
	}
}

// stackTraceLine matches the trace with which kubeadm follows its error.
var stackTraceLine = regexp.MustCompile(`^(\t|k8s\.io/|github\.com/|runtime\.)`)

// withCommandOutput adds what kind's errors leave out: the words of the command that failed.
func withCommandOutput(err error) error {
	run := kindexec.RunErrorForError(err)
	if run == nil {
		return err
	}
	lines := slices.DeleteFunc(strings.Split(string(run.Output), "\n"), stackTraceLine.MatchString)
	return fmt.Errorf("%w\n%s", err, lastLines(strings.Join(lines, "\n"), 15))
}
