package harness

import (
	"context"
	"errors"
	"fmt"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"

	"github.com/midflight-dev/midflight/clusters"
	"github.com/midflight-dev/midflight/internal/deploy/helm3"
	"github.com/midflight-dev/midflight/internal/kube/observe"
	"github.com/midflight-dev/midflight/internal/load/agentjob"
	"github.com/midflight-dev/midflight/internal/load/probes"
	"github.com/midflight-dev/midflight/results"
)

// systemNamespaces are the cluster's own, and no part of a release unless the leg says so.
var systemNamespaces = []string{"kube-system", "kube-public", "kube-node-lease", "local-path-storage"}

// runLabel marks the namespace that a run made.
const runLabel = "midflight.dev/run"

// ownsCluster is true if the cluster is the run's alone, so that deleting it undoes everything.
func (r *runner) ownsCluster() bool { return r.options.Cluster == nil }

// laterIfShared undoes a change to a cluster that will outlive the run.
func (r *runner) laterIfShared(undo func(context.Context) error) {
	if !r.ownsCluster() && !r.options.Keep {
		r.later(undo)
	}
}

// suits keeps a leg that names one version of Kubernetes from passing on another.
func (j *Job) suits(cluster *clusters.Cluster) error {
	if cluster == nil || j.leg.Cluster.Kubernetes == "" {
		return nil
	}
	wanted, has := strings.TrimPrefix(j.leg.Cluster.Kubernetes, "v"), cluster.Info().Kubernetes
	if release, _, _ := strings.Cut(strings.ReplaceAll(has, "+", "-"), "-"); release != "v"+wanted {
		return j.leg.Errorf("cluster.kubernetes", "the leg is for Kubernetes %s, and this cluster has %s", wanted, has)
	}
	return nil
}

func (r *runner) setUp(ctx context.Context) error {
	stages := []func(context.Context) error{
		r.openCluster, r.checkFaults, r.openHelm, r.loadImages, r.claimNamespace, r.claimRelease, r.startWatching,
	}
	for _, stage := range stages {
		if err := stage(ctx); err != nil {
			return err
		}
	}
	return nil
}

func (r *runner) openCluster(ctx context.Context) (err error) {
	if r.cluster = r.options.Cluster; r.ownsCluster() {
		wanted := r.leg.Cluster
		r.cluster, err = clusters.Create(ctx, clusters.Config{
			Nodes: wanted.Nodes, Kubernetes: wanted.Kubernetes, NodeImage: wanted.NodeImage, DNSDomain: wanted.DNSDomain, Access: wanted.Access, Progress: r.say,
		})
		if err != nil {
			return err
		}
		r.later(func(context.Context) error { return r.cluster.Delete() })
	}
	if r.options.Keep {
		kept := fmt.Sprintf("release %s is kept in namespace %s", r.plan.Release, r.plan.Namespace)
		if r.ownsCluster() {
			kept += "\n" + r.cluster.Keep()
		}
		r.later(func(context.Context) error { r.say(kept); return nil })
	}
	info := r.cluster.Info()
	info.Namespace = r.plan.Namespace
	r.recorder.Event(results.Event{Cluster: &info})
	return nil
}

func (r *runner) loadImages(ctx context.Context) error {
	if len(r.images) > 0 {
		r.say("loading images")
	}
	for _, image := range r.images {
		if err := r.cluster.LoadImage(ctx, image); err != nil {
			return err
		}
	}
	return nil
}

// openHelm makes the client through which the run writes. On a shared cluster it records all that the run makes.
func (r *runner) openHelm(context.Context) (err error) {
	r.helm, err = helm3.NewClient(r.cluster.RESTConfig(), r.plan.Release, r.plan.Namespace, nil)
	if err != nil || r.ownsCluster() {
		return err
	}
	r.helm.Guard(map[string]string{probes.Label: r.record.ID})
	r.laterIfShared(r.helm.Uninstall)
	return nil
}

// claimNamespace and claimRelease repeat what checkClashes found, since another run may have come in between.
func (r *runner) claimNamespace(ctx context.Context) error {
	client, err := kubernetes.NewForConfig(r.helm.RESTConfig())
	if err != nil {
		return err
	}
	name, namespaces := r.plan.Namespace, client.CoreV1().Namespaces()
	if r.options.ExistingNamespace {
		// Looked for first, since whoever is given one may have no right to make any.
		if _, err := namespaces.Get(ctx, name, metav1.GetOptions{}); err == nil {
			return nil
		}
	}
	// Helm's marks let a chart that renders its own namespace adopt this one.
	_, err = namespaces.Create(ctx, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{
		Name:        name,
		Labels:      map[string]string{runLabel: r.record.ID, "app.kubernetes.io/managed-by": "Helm"},
		Annotations: map[string]string{"meta.helm.sh/release-name": r.plan.Release, "meta.helm.sh/release-namespace": name},
	}}, metav1.CreateOptions{})
	switch {
	case apierrors.IsAlreadyExists(err) && (r.ownsCluster() || r.options.ExistingNamespace):
		return nil
	case apierrors.IsAlreadyExists(err):
		return errors.New(namespaceTaken(name))
	case err != nil:
		return fmt.Errorf("making namespace %s: %w", name, err)
	}
	return nil
}

func (r *runner) claimRelease(context.Context) error {
	exists, err := r.helm.Exists()
	if exists {
		return errors.New(releaseTaken(r.plan))
	}
	return err
}

func (r *runner) startWatching(ctx context.Context) error {
	r.rollout = newRollout(r.recorder)
	r.observer = observe.New(r.cluster.Client(), r.rollout, r.secrets, clusters.ControlLabel)
	r.observer.Ignore(map[string]string{probes.Label: r.record.ID})
	r.observer.Ignore(map[string]string{agentjob.Label: r.record.ID})
	for _, probe := range r.leg.Probes {
		r.observer.Ignore(probe.IgnorePods)
	}
	for _, namespace := range r.namespaces() {
		if err := r.observer.Watch(ctx, namespace); err != nil {
			return err
		}
	}
	if r.ownsCluster() {
		if err := r.observer.WatchAll(ctx, systemNamespaces...); err != nil {
			return err
		}
	}
	// These outlast an interrupt by the moment that requests in flight get.
	lasting := context.WithoutCancel(ctx)
	r.pressure = &pressureLog{recorder: r.recorder}
	r.stopPressure = r.cluster.WatchPressure(lasting, r.pressure.see)
	// The trace starts before the install, so that it sees the long-lived connections between pods.
	r.routes = newRoutes(r.recorder, r.observer.Knows)
	stop, err := r.cluster.Trace(lasting, r.routes.see)
	if r.stopTrace = stop; err != nil && !errors.Is(err, clusters.ErrNoNodeAccess) {
		r.say("connections cannot be traced to pods: " + err.Error())
	}
	return nil
}

// stopWatching comes before the clean-up, which is no part of what is judged.
func (r *runner) stopWatching() {
	if r.unwatched {
		return
	}
	r.unwatched = true
	if r.stopPressure != nil {
		r.stopPressure()
	}
	if r.stopTrace != nil {
		if err := r.stopTrace(); err != nil {
			r.recorder.Event(results.Event{Finding: &results.Finding{
				Check: "watch-gap", Severity: results.SeverityInfo, Message: "The trace of connections broke, so some are tied to pods by timing only: " + err.Error(),
			}})
		}
	}
	if r.stored.tracker != nil {
		r.stored.tracker.Close()
	}
	if r.observer != nil {
		r.observer.Close()
	}
}
