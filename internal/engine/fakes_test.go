package engine

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/midflight-dev/midflight/clusters"
	"github.com/midflight-dev/midflight/internal/deploy"
	"github.com/midflight-dev/midflight/internal/faults"
	"github.com/midflight-dev/midflight/internal/kube/observe"
	"github.com/midflight-dev/midflight/internal/load"
	"github.com/midflight-dev/midflight/internal/plan"
	"github.com/midflight-dev/midflight/internal/recording"
	"github.com/midflight-dev/midflight/results"
	"github.com/midflight-dev/midflight/scenarios"
)

const chartTemplate = `
{apiVersion: v1, kind: Service, metadata: {name: web}, spec: {selector: {app: web}, ports: [{port: 80}]}}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: web}
spec:
  selector: {matchLabels: {app: {{ .Values.app | default "web" }}}}
  template:
    metadata: {labels: {app: {{ .Values.app | default "web" }}}}
    spec: {containers: [{name: app, image: "web:1"}]}
`

// planOf resolves a scenario on a chart with one Deployment.
func planOf(t *testing.T, scenario string) *plan.Plan {
	t.Helper()
	dir := t.TempDir()
	for name, text := range map[string]string{
		"s.yaml":                   "from: ./chart\nto: ./chart\ntargets: [web:80/]\nlegs:\n- name: a\n" + scenario,
		"map.yaml":                 "{apiVersion: v1, kind: ConfigMap, metadata: {name: 'm-${{ id }}'}}",
		"chart/Chart.yaml":         "{apiVersion: v2, name: shop, version: 1.0.0}",
		"chart/templates/web.yaml": chartTemplate,
	} {
		path := filepath.Join(dir, name)
		must(t, os.MkdirAll(filepath.Dir(path), 0o755))
		must(t, os.WriteFile(path, []byte(text), 0o600))
	}
	legs, err := scenarios.Load(filepath.Join(dir, "s.yaml"), scenarios.Flags{})
	must(t, err)
	p, err := plan.Resolve(t.Context(), legs[0], nil)
	must(t, err)
	return p
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// fakeCluster is every part of an env, and its lease. It notes each call, as "Converge 2" for the second of a kind.
type fakeCluster struct {
	// on gives what a call does in place of succeeding at once.
	on map[string]func(context.Context) error
	// stuck is reported once the deployer has upgraded, and obstacles are what its failed calls met.
	stuck     *observe.Stuck
	obstacles deploy.Obstacles
	failed    int64

	mu     sync.Mutex
	calls  []string
	counts map[string]int
}

func (f *fakeCluster) call(ctx context.Context, kind string) error {
	f.mu.Lock()
	if f.counts == nil {
		f.counts = map[string]int{}
	}
	f.counts[kind]++
	name := fmt.Sprint(kind, " ", f.counts[kind])
	f.calls = append(f.calls, name)
	f.mu.Unlock()
	if act := f.on[name]; act != nil {
		return act(ctx)
	}
	return nil
}

func (f *fakeCluster) made(name string) bool {
	f.mu.Lock()
	defer f.mu.Unlock()
	return slices.Contains(f.calls, name)
}

// run performs a plan, and returns the outcome with the problems that were recorded.
func (f *fakeCluster) run(ctx context.Context, t *testing.T, p *plan.Plan) (*recording.Outcome, []string) {
	t.Helper()
	e, err := newEnv(p, fakeLease{f}, Options{Options: recording.Options{Out: t.TempDir()}})
	must(t, err)
	outcome, err := e.run(ctx, func(ctx context.Context) error {
		e.parts = parts{
			deployers:    map[*plan.Plan]deploy.Deployer{},
			provideKinds: func(context.Context, *plan.Plan, int) error { return nil },
			objects:      f, observer: f, load: f, state: f,
			connected: func(string, string) bool { return false },
			inject: func(ctx context.Context, _ faults.Spec) (*faults.Active, error) {
				return &faults.Active{Began: time.Now()}, f.call(ctx, "Inject")
			},
		}
		for _, release := range p.Releases() {
			e.deployers[release] = fakeDeployer{f}
		}
		e.addClusterCleanup(fakeDeployer{f}.Remove)
		return f.call(ctx, "SetUp")
	})
	must(t, err)
	var problems []string
	for _, event := range outcome.Dir.Events {
		if event.Problem != nil {
			problems = append(problems, event.Problem.Message)
		}
	}
	return outcome, problems
}

func (f *fakeCluster) Apply(ctx context.Context, _ string, _ []*unstructured.Unstructured) error {
	return f.call(ctx, "ApplyObjects")
}

func (f *fakeCluster) Patch(ctx context.Context, _, _, _, _ string) error {
	return f.call(ctx, "Patch")
}

func (f *fakeCluster) RolloutSettings(ctx context.Context, _, _ string) (int32, int32, error) {
	return 0, 600, f.call(ctx, "RolloutSettings")
}

func (f *fakeCluster) Converge(ctx context.Context, _ time.Duration) (time.Duration, error) {
	return 0, f.call(ctx, "Converge")
}

func (f *fakeCluster) FollowCustom(ctx context.Context, _ []*unstructured.Unstructured) error {
	return f.call(ctx, "FollowCustom")
}

func (f *fakeCluster) AwaitStuck(ctx context.Context, after time.Duration) *observe.Stuck {
	for {
		select {
		case <-ctx.Done():
			return nil
		case <-time.After(after):
		}
		if f.stuck != nil && f.made("Deploy 2") {
			return f.stuck
		}
	}
}

func (*fakeCluster) WhyLate(time.Duration) error        { return errStillMoving }
func (*fakeCluster) IsRolling() bool                    { return false }
func (*fakeCluster) NeverHealthy() []observe.Stuck      { return nil }
func (*fakeCluster) KeepLogs()                          {}
func (*fakeCluster) RecordMemory(context.Context) error { return nil }
func (*fakeCluster) Pending(time.Duration) bool         { return false }

func (f *fakeCluster) Progress() load.Progress {
	return load.Progress{Ledger: results.Ledger{Transport: f.failed}}
}

func (f *fakeCluster) Warm(ctx context.Context) error         { return f.call(ctx, "Warm") }
func (f *fakeCluster) Start(ctx context.Context) error        { return f.call(ctx, "Start") }
func (f *fakeCluster) Stop(ctx context.Context) error         { return f.call(ctx, "Stop") }
func (f *fakeCluster) ReadBack(ctx context.Context) error     { return f.call(ctx, "ReadBack") }
func (f *fakeCluster) CompareFresh(ctx context.Context) error { return f.call(ctx, "CompareFresh") }

func (f *fakeCluster) Seed(ctx context.Context, _ int, _ string) error { return f.call(ctx, "Seed") }

func (f *fakeCluster) Inspect(ctx context.Context, _ int, _, _ time.Duration) error {
	return f.call(ctx, "Inspect")
}

type fakeDeployer struct{ *fakeCluster }

func (d fakeDeployer) Apply(ctx context.Context, _ deploy.Version) (deploy.Applied, error) {
	return deploy.Applied{Obstacles: d.obstacles}, d.call(ctx, "Deploy")
}

// Remove fails on a context that has ended, as a real one would.
func (d fakeDeployer) Remove(ctx context.Context) error {
	if ctx.Err() != nil {
		return ctx.Err()
	}
	return d.call(ctx, "Remove")
}

// Revision counts the calls that have made one.
func (d fakeDeployer) Revision() (int, error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.counts["Deploy"] + d.counts["RollBack to 1"], nil
}

func (d fakeDeployer) RollBack(ctx context.Context, revision int) (deploy.Applied, error) {
	return deploy.Applied{}, d.call(ctx, fmt.Sprint("RollBack to ", revision))
}

func (d fakeDeployer) Unlock(ctx context.Context, _ int) (deploy.Applied, error) {
	return deploy.Applied{}, d.call(ctx, "Unlock")
}

func (d fakeDeployer) ApplyUntil(
	ctx context.Context, kill <-chan struct{}, _ deploy.Version,
) (deploy.Applied, deploy.Interruption, error) {
	<-kill
	if err := d.call(ctx, "Killed"); err != nil {
		return deploy.Applied{}, deploy.Interruption{}, err
	}
	return deploy.Applied{}, deploy.Interruption{Confirmed: true, At: time.Now()}, deploy.ErrKilled
}

type fakeLease struct{ *fakeCluster }

func (fakeLease) Cluster() *clusters.Cluster { return &clusters.Cluster{} }
func (fakeLease) Exclusive() bool            { return true }
func (fakeLease) Disposable() bool           { return false }

func (l fakeLease) Open(context.Context, func(string)) (*clusters.Cluster, error) {
	return l.Cluster(), nil
}

func (l fakeLease) Release(dirty bool) error {
	return l.call(context.Background(), fmt.Sprint("Release dirty=", dirty))
}
