package clusters

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"k8s.io/client-go/dynamic"

	"github.com/midflight-dev/midflight/internal/interrupt"
	"github.com/midflight-dev/midflight/internal/kube/standin"
	"github.com/midflight-dev/midflight/internal/kube/sweep"
)

const (
	// cleaningLimit is about what a new cluster takes, so it is never worth waiting longer.
	cleaningLimit = time.Minute
	// firstSweepLimit is short because a verdict waits for it.
	firstSweepLimit = 5 * time.Second
)

func (c *Cluster) sweeper() (sweep.Cluster, error) {
	objects, err := dynamic.NewForConfig(c.rest)
	return sweep.Cluster{Discovery: c.client.Discovery(), Objects: objects}, err
}

func (c *Cluster) describeAsNew(ctx context.Context, shape shape) (keptRecord, error) {
	record := keptRecord{Shape: shape, Engine: c.engine, Info: c.info}
	sweeper, err := c.sweeper()
	if err != nil {
		return record, err
	}
	var objectsErr, imagesErr, startedErr error
	record.Objects, objectsErr = sweeper.TakeInventory(ctx)
	record.Images, imagesErr = c.imageNames(ctx, c.nodeNames()[0])
	record.Started, startedErr = record.nodesStarted(ctx)
	return record, errors.Join(objectsErr, imagesErr, startedErr)
}

func (r keptRecord) nodesStarted(ctx context.Context) (string, error) {
	names, err := r.Engine.containers(ctx, r.Info.Name)
	if err != nil {
		return "", err
	}
	if len(names) == 0 {
		return "", errors.New("its nodes are gone")
	}
	format := "{{.State.Running}} {{.State.StartedAt}}"
	return r.Engine.run(ctx, append([]string{"inspect", "--format", format}, slices.Sorted(slices.Values(names))...)...)
}

// checkUnspoilt asks only the engine.
func (r keptRecord) checkUnspoilt(ctx context.Context) error {
	if r.Dirty != "" {
		return errors.New(r.Dirty)
	}
	started, err := r.nodesStarted(ctx)
	if err == nil && started != r.Started {
		return errors.New("a node has been stopped")
	}
	return err
}

// reopen returns the cluster once it is as good as new, or else why it cannot be.
func (k *Kept) reopen(ctx context.Context) (_ *Cluster, err error) {
	if err := k.record.checkUnspoilt(ctx); err != nil {
		return nil, err
	}
	c := newCluster(k.home.kubeconfig())
	c.engine, c.info, c.routeLag, c.keptName = k.record.Engine, k.record.Info, k.record.Shape.RouteLag, k.home.name()
	if _, err := c.connect(); err != nil {
		return nil, err
	}
	c.nodes, err = c.engine.kindNodes(c.info.Name)
	if err != nil {
		return nil, err
	}
	if err := c.clean(ctx, k.record); err != nil {
		return nil, err
	}
	if err := errors.Join(c.startRelays(ctx), c.startStandIns(ctx)); err != nil {
		c.stopServing()
		return nil, err
	}
	return c, nil
}

func (c *Cluster) clean(ctx context.Context, record keptRecord) error {
	ctx, cancel := context.WithTimeout(ctx, cleaningLimit)
	defer cancel()
	sweeper, err := c.sweeper()
	if err != nil {
		return err
	}
	var dirt error
	err = interrupt.Poll(ctx, cleaningLimit, func(ctx context.Context) error {
		err := sweeper.Sweep(ctx, record.Objects)
		if errors.Is(err, sweep.ErrDirty) {
			dirt, err = err, nil
		}
		return err
	})
	if err := errors.Join(dirt, err); err != nil {
		return err
	}
	if err := c.eachNode(func(node string) error { return c.cleanNode(ctx, node, record.Images) }); err != nil {
		return err
	}
	return c.waitUntilUsable(ctx, record.Shape.config())
}

// beginCleaning returns why the cluster must be replaced, if it already shows. Any other failure meets the next sweep.
func (c *Cluster) beginCleaning(original sweep.Inventory) string {
	ctx, cancel := context.WithTimeout(context.Background(), firstSweepLimit)
	defer cancel()
	sweeper, err := c.sweeper()
	if err == nil {
		err = sweeper.Sweep(ctx, original)
	}
	if errors.Is(err, sweep.ErrDirty) {
		return err.Error()
	}
	return ""
}

// cleanNode takes the tags off earlier runs' images, so that no run gets an image that it did not load or pull.
// The layers stay under the image's digest, which keeps the next load or pull quick.
func (c *Cluster) cleanNode(ctx context.Context, node string, original map[string]string) error {
	images, err := c.imageNames(ctx, node)
	if err != nil {
		return err
	}
	for name, digest := range original {
		if images[name] != digest {
			return fmt.Errorf("its image %s was replaced", name)
		}
	}
	const script = `rm -rf "$0" "$1" && shift && { (($# == 0)) || ctr --namespace k8s.io images rm "$@"; }`
	command := []string{"bash", "-c", script, mirrorFolder + "/loaded", standin.VolumeFolder}
	for name := range images {
		if original[name] == "" {
			command = append(command, name)
		}
	}
	_, err = c.Exec(ctx, node, command...)
	return err
}

// imageNames gives the digest behind each tag on a node.
func (c *Cluster) imageNames(ctx context.Context, node string) (map[string]string, error) {
	table, err := c.Exec(ctx, node, "ctr", "--namespace", "k8s.io", "images", "ls")
	images := map[string]string{}
	for line := range strings.Lines(table) {
		columns := strings.Fields(line)
		if len(columns) > 2 && strings.HasPrefix(columns[2], "sha256:") && !strings.Contains(columns[0], "sha256:") {
			images[columns[0]] = columns[2]
		}
	}
	return images, err
}
