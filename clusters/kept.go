package clusters

import (
	"context"
	"errors"
	"fmt"
	"os"
	"time"

	"github.com/gofrs/flock"
)

const lockRetryEvery = 200 * time.Millisecond

// Kept is the lease of a cluster that lasts between commands. Each run has it alone, and finds it as good as new.
type Kept struct {
	home   keptHome
	record keptRecord
	lock   *flock.Flock

	cluster *Cluster // This is nil unless the lease is open.
}

func newKept(home keptHome, record keptRecord) *Kept {
	return &Kept{home: home, record: record, lock: flock.New(home.lockFile())}
}

// FindKept returns the lease of a cluster that Up made. It does not touch the cluster.
func FindKept(name string) (*Kept, error) {
	home, err := homeOf(name)
	if err != nil {
		return nil, err
	}
	record, err := home.read()
	if errors.Is(err, os.ErrNotExist) {
		return nil, fmt.Errorf("no cluster named %s is kept; make it with midflight cluster up %[1]s", name)
	}
	return newKept(home, record), err
}

// NewKept returns the lease of a cluster to keep, which Open makes unless it is there already.
func NewKept(name string, config Config) (*Kept, error) {
	home, err := homeOf(name)
	if err != nil {
		return nil, err
	}
	if err := config.validate(); err != nil {
		return nil, err
	}
	record, err := home.read()
	if errors.Is(err, os.ErrNotExist) {
		return newKept(home, keptRecord{Shape: shapeOf(config)}), nil
	}
	if err != nil {
		return nil, err
	}
	kept := newKept(home, record)
	return kept, kept.suits(config)
}

func (k *Kept) suits(config Config) error {
	if difference := k.record.differenceFrom(config); difference != "" {
		return fmt.Errorf("cluster %s has %s; make another with midflight cluster up NAME", k.home.name(), difference)
	}
	return nil
}

// Version is the cluster's Kubernetes version.
func (k *Kept) Version() string { return withoutSuffix(k.record.Info.Kubernetes) }

// Kubeconfig is the path of the cluster's kubeconfig, which stays the same if the cluster is replaced.
func (k *Kept) Kubeconfig() string { return k.home.kubeconfig() }

// Cluster implements Lease.
func (k *Kept) Cluster() *Cluster { return k.cluster }

// Exclusive implements Lease.
func (*Kept) Exclusive() bool { return true }

// Disposable implements Lease.
func (*Kept) Disposable() bool { return true }

// Open implements Lease. It waits for any other command that has the cluster, and replaces one that is dirty.
func (k *Kept) Open(ctx context.Context, progress func(string)) (*Cluster, error) {
	if k.cluster != nil {
		return k.cluster, nil
	}
	if err := k.takeTurn(ctx, progress); err != nil {
		return nil, err
	}
	cluster, err := k.reopenOrReplace(ctx, progress)
	if err != nil {
		return nil, errors.Join(err, k.lock.Unlock())
	}
	// A process that is killed may leave a fault in force, and does not get to take this back.
	k.cluster, k.record.Dirty = cluster, "its last run was cut off"
	if err := k.home.write(k.record); err != nil {
		return nil, errors.Join(err, k.Release(true))
	}
	return cluster, nil
}

// takeTurn reads the record again, since another command may have replaced or deleted the cluster meanwhile.
func (k *Kept) takeTurn(ctx context.Context, progress func(string)) error {
	isFree, err := k.lock.TryLock()
	if err == nil && !isFree {
		progress("waiting for the command that has cluster " + k.home.name())
		_, err = k.lock.TryLockContext(ctx, lockRetryEvery)
	}
	if err != nil {
		return fmt.Errorf("waiting for cluster %s: %w", k.home.name(), err)
	}
	record, err := k.home.read()
	switch {
	case err == nil:
		k.record = record
	case !errors.Is(err, os.ErrNotExist) || k.record.Info.Name != "":
		return errors.Join(fmt.Errorf("cluster %s is no longer kept: %w", k.home.name(), err), k.lock.Unlock())
	}
	return nil
}

func (k *Kept) reopenOrReplace(ctx context.Context, progress func(string)) (*Cluster, error) {
	if k.record.Info.Name != "" {
		progress("using cluster " + k.home.name())
		cluster, err := k.reopen(ctx)
		if err == nil || ctx.Err() != nil {
			return cluster, err
		}
		progress(fmt.Sprintf("replacing cluster %s: %v", k.home.name(), err))
		if err := k.removeNodes(ctx); err != nil {
			return nil, err
		}
	}
	return k.create(ctx, progress)
}

func (k *Kept) removeNodes(ctx context.Context) error {
	gone := &Cluster{engine: k.record.Engine, info: k.record.Info}
	if err := gone.removeContainers(ctx); err != nil {
		return fmt.Errorf("deleting cluster %s: %w", k.home.name(), err)
	}
	return nil
}

// create leaves the cluster to its watchdog until the record is written, so that no cluster is ever unaccounted for.
func (k *Kept) create(ctx context.Context, progress func(string)) (*Cluster, error) {
	config := k.record.Shape.config()
	config.Progress = progress
	cluster, err := Create(ctx, config)
	if err != nil {
		return nil, err
	}
	record, err := cluster.describeAsNew(ctx, k.record.Shape)
	if err == nil {
		err = k.home.adopt(cluster.kubeconfig, record)
	}
	if err != nil {
		return nil, errors.Join(err, cluster.Delete())
	}
	cluster.watchdog.disarm()
	cluster.watchdog, cluster.kubeconfig, cluster.keptName = nil, k.home.kubeconfig(), k.home.name()
	k.record = record
	_ = os.RemoveAll(cluster.folder) // A folder that stays is no reason to fail.
	return cluster, nil
}

// Release implements Lease. It begins the clean-up and does not wait for it, since the next Open does.
func (k *Kept) Release(dirty bool) error {
	cluster := k.cluster
	if cluster == nil {
		return nil
	}
	k.cluster, k.record.Dirty = nil, ""
	cluster.stopServing()
	switch {
	case dirty:
		k.record.Dirty = "its last run could not undo what it did"
	case !cluster.keepsRelease():
		k.record.Dirty = cluster.beginCleaning(k.record.Objects)
	}
	return errors.Join(k.home.write(k.record), k.lock.Unlock())
}

// Down deletes the cluster, once no other command has it.
func (k *Kept) Down(ctx context.Context, progress func(string)) error {
	if err := k.takeTurn(ctx, progress); err != nil {
		return err
	}
	err := k.removeNodes(ctx)
	if err == nil {
		err = os.RemoveAll(string(k.home))
	}
	return errors.Join(err, k.lock.Unlock())
}

// KeptStatus describes a kept cluster.
type KeptStatus struct {
	Name, Kubernetes, Kubeconfig string
	Nodes                        int
	// State is ready, in use, or why the next run will replace it.
	State string
}

// ListKept describes every cluster that is kept.
func ListKept(ctx context.Context) (all []KeptStatus, _ error) {
	names, err := keptNames()
	if err != nil {
		return nil, err
	}
	for _, name := range names {
		kept, err := FindKept(name)
		if err != nil {
			return nil, err
		}
		all = append(all, KeptStatus{
			Name: name, Kubernetes: kept.Version(), Kubeconfig: kept.Kubeconfig(), Nodes: kept.record.Info.Nodes,
			State: kept.state(ctx),
		})
	}
	return all, nil
}

func (k *Kept) state(ctx context.Context) string {
	if isFree, err := k.lock.TryLock(); err == nil && !isFree {
		return "in use"
	}
	_ = k.lock.Unlock() // The lock ends with this process at the latest.
	if err := k.record.checkUnspoilt(ctx); err != nil {
		return "to be replaced: " + err.Error()
	}
	return "ready"
}
