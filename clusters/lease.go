package clusters

import "context"

// Lease is a run's right to a cluster. Who else may use the cluster is one question, and who deletes it another.
type Lease interface {
	// Cluster returns nil if Open has yet to make one.
	Cluster() *Cluster
	// Open returns the cluster, and tells progress of it if it has to be made.
	Open(ctx context.Context, progress func(string)) (*Cluster, error)
	// Exclusive reports whether nothing but the run uses the cluster meanwhile.
	Exclusive() bool
	// Disposable reports whether the lease itself undoes all that the run does, so that the run need not clean up.
	Disposable() bool
	// Release ends the run's use. A dirty cluster may still hold something of that run.
	Release(dirty bool) error
}

// Borrow leases a cluster that belongs to someone else, who may use it at the same time.
func Borrow(cluster *Cluster) Lease { return borrowed{cluster} }

type borrowed struct{ cluster *Cluster }

func (b borrowed) Cluster() *Cluster                                    { return b.cluster }
func (b borrowed) Open(context.Context, func(string)) (*Cluster, error) { return b.cluster, nil }
func (borrowed) Exclusive() bool                                        { return false }
func (borrowed) Disposable() bool                                       { return false }
func (borrowed) Release(bool) error                                     { return nil }

// Own is the lease of a cluster that midflight makes.
type Own struct {
	Config Config
	// Reused keeps the cluster for the next run, unless it is dirty. The caller must then Release it as dirty at the end.
	Reused bool

	cluster *Cluster
}

// Cluster implements Lease.
func (o *Own) Cluster() *Cluster { return o.cluster }

// Open implements Lease.
func (o *Own) Open(ctx context.Context, progress func(string)) (_ *Cluster, err error) {
	if o.cluster == nil {
		config := o.Config
		config.Progress = progress
		o.cluster, err = Create(ctx, config)
	}
	return o.cluster, err
}

// Exclusive implements Lease.
func (*Own) Exclusive() bool { return true }

// Disposable implements Lease.
func (o *Own) Disposable() bool { return !o.Reused }

// Release implements Lease.
func (o *Own) Release(dirty bool) error {
	if o.cluster == nil || (o.Reused && !dirty) {
		return nil
	}
	cluster := o.cluster
	o.cluster = nil
	return cluster.Delete()
}

// CheckLease returns an error if a lease is of a kept cluster that is not what the configuration asks for.
func CheckLease(lease Lease, config Config) error {
	if kept, isKept := lease.(*Kept); isKept {
		return kept.suits(config)
	}
	return nil
}

// VersionOf returns the Kubernetes version of a lease's cluster, or "" if that is yet to be made.
func VersionOf(lease Lease) string {
	if kept, isKept := lease.(*Kept); isKept {
		return kept.Version()
	}
	if lease == nil || lease.Cluster() == nil {
		return ""
	}
	return lease.Cluster().Version()
}
