package e2e

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"testing"
	"time"

	"sigs.k8s.io/e2e-framework/pkg/env"
	"sigs.k8s.io/e2e-framework/pkg/envconf"
	"sigs.k8s.io/e2e-framework/pkg/envfuncs"
	"sigs.k8s.io/e2e-framework/pkg/features"

	"github.com/midflight-dev/midflight/clusters"
	"github.com/midflight-dev/midflight/harness"
	faultkinds "github.com/midflight-dev/midflight/internal/faults/catalogue"
	"github.com/midflight-dev/midflight/internal/quiet"
	"github.com/midflight-dev/midflight/scenarios"
)

var (
	outRoot    = flag.String("out", "../_runs", "the folder for run directories")
	kubernetes = flag.String("kubernetes", "", "the Kubernetes version of the clusters, such as v1.34.3")
	helm       = flag.String("helm", "3", "the Helm of the legs that name none: 3 or 4")
)

var suite = env.NewWithConfig(envconf.New())

// sharedCluster is made by the first test that needs it, so that -run pays only for what it chooses.
type sharedCluster struct {
	provider *clusters.Provider
	once     sync.Once
	err      error
	// turns lets a leg that breaks the whole cluster have it alone.
	turns sync.RWMutex
}

var oneNode, threeNodes sharedCluster

func TestMain(m *testing.M) {
	flag.Parse()
	quiet.Libraries()
	if err := os.Setenv(scenarios.HelmVariable, *helm); err != nil {
		panic(err)
	}
	*outRoot = filepath.Join(*outRoot, "e2e-"+time.Now().Format("20060102-150405"))
	oneNode.provider = clusters.NewProvider(clusters.Config{Kubernetes: *kubernetes})
	threeNodes.provider = clusters.NewProvider(clusters.Config{Kubernetes: *kubernetes, Nodes: 3})
	suite.Finish(func(ctx context.Context, _ *envconf.Config) (context.Context, error) {
		return ctx, errors.Join(oneNode.provider.Destroy(ctx), threeNodes.provider.Destroy(ctx))
	})
	os.Exit(suite.Run(m))
}

func hitsEveryNamespace(fault scenarios.Fault) bool {
	return faultkinds.Of(fault.Kind).HitsEveryNamespace()
}

// borrow returns a shared cluster that suits the leg, for as long as the test lasts.
func borrow(ctx context.Context, t *testing.T, leg *scenarios.Leg) *clusters.Cluster {
	t.Helper()
	shared := &oneNode
	if leg.Cluster.Nodes > 1 {
		shared = &threeNodes
	}
	turn := shared.turns.RLocker()
	if slices.ContainsFunc(leg.Path[0].Faults, hitsEveryNamespace) {
		turn = &shared.turns
	}
	turn.Lock()
	t.Cleanup(turn.Unlock)
	shared.once.Do(func() {
		_, shared.err = envfuncs.CreateCluster(shared.provider, envconf.RandomName("midflight", 16))(ctx, envconf.New())
	})
	if shared.err != nil {
		t.Fatalf("there is no cluster to test on (`make test` provides an engine): %v", shared.err)
	}
	return shared.provider.Cluster()
}

// runDir returns a new folder for the test's run. With -count, each repeat gets its own.
func runDir(t *testing.T) string {
	t.Helper()
	for repeat := 1; ; repeat++ {
		dir, err := filepath.Abs(filepath.Join(*outRoot, fmt.Sprintf("%s-%d", t.Name(), repeat)))
		if err != nil {
			t.Fatal(err)
		}
		if _, err := os.Stat(dir); err != nil {
			return dir
		}
	}
}

// expectation is what one leg must come to.
type expectation struct {
	// quick legs are those that -short runs.
	quick bool
	check func(*testing.T, *harness.Outcome)
	// elsewhere marks a leg that another test runs.
	elsewhere bool
}

// testLegs gives each leg of a scenario a subtest, on the shared cluster. A leg with no expectation fails.
func testLegs(t *testing.T, scenario string, expect func(leg string) expectation, vars ...string) {
	t.Parallel()
	legs, err := scenarios.Load(scenario, scenarios.Flags{Vars: vars})
	if err != nil {
		t.Fatal(err)
	}
	for _, leg := range legs {
		expected := expect(leg.Name)
		if expected.check == nil && !expected.elsewhere {
			t.Errorf("nothing is expected of leg %s", leg.Name)
		}
		if expected.check == nil || (testing.Short() && !expected.quick) {
			continue
		}
		t.Run(leg.Name, func(t *testing.T) {
			t.Parallel()
			testUpgrade(t, leg, true, expected.check)
		})
	}
}

func testUpgrade(t *testing.T, leg *scenarios.Leg, shared bool, check func(*testing.T, *harness.Outcome)) {
	options := harness.Options{Out: runDir(t)}
	var outcome *harness.Outcome
	suite.Test(t, features.New("upgrade").
		Setup(func(ctx context.Context, t *testing.T, _ *envconf.Config) context.Context {
			if leg.Cluster.Kubernetes == "" {
				leg.Cluster.Kubernetes = *kubernetes
			}
			if shared {
				options.Cluster = borrow(ctx, t, leg)
			}
			outcome = harness.TestLeg(t, leg, options)
			return ctx
		}).
		Assess("every request is accounted for", func(ctx context.Context, t *testing.T, _ *envconf.Config) context.Context {
			accounted(t, outcome)
			return ctx
		}).
		Assess("the verdict", func(ctx context.Context, t *testing.T, _ *envconf.Config) context.Context {
			check(t, outcome)
			return ctx
		}).
		Feature())
}
