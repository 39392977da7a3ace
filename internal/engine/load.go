package engine

import (
	"context"
	"errors"
	"path/filepath"
	"slices"

	"github.com/midflight-dev/midflight/clusters"
	"github.com/midflight-dev/midflight/internal/interrupt"
	"github.com/midflight-dev/midflight/internal/load"
	"github.com/midflight-dev/midflight/internal/load/agentimage"
	"github.com/midflight-dev/midflight/internal/plan"
	"github.com/midflight-dev/midflight/results"
	"github.com/midflight-dev/midflight/scenarios"
)

// setUpLoad gives the env its load driver.
func (e *env) setUpLoad(ctx context.Context, cluster *clusters.Cluster, routes *load.Routes) (err error) {
	driver := &load.Driver{
		Plan: e.plan, Recording: e.Recording, Cluster: cluster,
		AgentImage: e.plan.Leg.Agents.Image, Routes: routes, Sweep: e.addClusterCleanup,
	}
	e.load = driver
	sendsLoad := slices.ContainsFunc(e.plan.Steps, func(step plan.Step) bool { return step.Kind == scenarios.Warm })
	if !sendsLoad {
		return nil
	}
	if err := driver.PrepareIngress(ctx); err != nil || !needsOwnAgentImage(e.plan) {
		return err
	}
	e.Say("loading the agent's image")
	driver.AgentImage, err = loadAgentImage(ctx, cluster)
	// The default agent starts while the old release installs. Others wait until it has, since they may need
	// what it brings: a pull Secret, a mesh's sidecar, or the namespace of a Gateway.
	if err != nil || e.plan.Leg.Agents.Count > 0 || e.plan.Leg.Via == results.ViaIngress {
		return err
	}
	return driver.LaunchAgents(ctx)
}

func needsOwnAgentImage(p *plan.Plan) bool { return p.Record.Agents > 0 && p.Leg.Agents.Image == "" }

// loadAgentImage returns the image's name. It is no part of the plan, since it follows midflight's own release.
func loadAgentImage(ctx context.Context, cluster *clusters.Cluster) (string, error) {
	folder, err := interrupt.TempDir("midflight-images-")
	if err != nil {
		return "", err
	}
	defer func() { _ = interrupt.Remove(folder) }() // A folder that stays is no reason to fail the run.
	archive := filepath.Join(folder, "agent.tar")
	name, err := agentimage.ForKind(ctx, archive)
	if err != nil {
		return "", err
	}
	return name, cluster.LoadImage(ctx, archive)
}

// startTracing comes before the install, so that it sees the long-lived connections between pods.
func (e *env) startTracing(ctx context.Context, cluster *clusters.Cluster, routes *load.Routes) *load.Routes {
	e.connected = routes.Connected
	stop, err := cluster.Trace(ctx, routes.See)
	if err != nil {
		if !errors.Is(err, clusters.ErrNoNodeAccess) {
			e.Say("connections cannot be traced to pods: " + err.Error())
		}
		return nil
	}
	e.watchers = append(e.watchers, func() {
		if err := stop(); err != nil {
			e.Find(results.Finding{
				Check: "watch-gap", Severity: results.SeverityInfo,
				Message: "The trace of connections broke, so some are tied to pods by timing only: " + err.Error(),
			})
		}
	})
	return routes
}
