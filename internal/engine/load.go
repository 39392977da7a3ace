package engine

import (
	"context"
	"errors"
	"path/filepath"

	"github.com/midflight-dev/midflight/clusters"
	"github.com/midflight-dev/midflight/internal/interrupt"
	"github.com/midflight-dev/midflight/internal/load"
	"github.com/midflight-dev/midflight/internal/load/agentimage"
	"github.com/midflight-dev/midflight/results"
	"github.com/midflight-dev/midflight/scenarios"
)

// setUpLoad gives the env its load driver.
func (e *env) setUpLoad(_ context.Context, cluster *clusters.Cluster, agents agentImage, routes *load.Routes) error {
	e.load = &load.Driver{
		Plan: e.plan, Recording: e.Recording, Cluster: cluster,
		AgentImage: agents.name, Routes: routes, Sweep: e.addClusterCleanup,
	}
	return nil
}

// agentImage is what the agents run. It is no part of the plan, since it follows midflight's own release.
type agentImage struct {
	name string
	// archive is empty unless the image was built for this run.
	archive string
}

func buildsAgentImage(leg *scenarios.Leg) bool { return leg.Agents.Count > 0 && leg.Agents.Image == "" }

func prepareAgentImage(ctx context.Context, leg *scenarios.Leg) (agentImage, error) {
	if !buildsAgentImage(leg) {
		return agentImage{name: leg.Agents.Image}, nil
	}
	folder, err := interrupt.TempDir("midflight-images-")
	if err != nil {
		return agentImage{}, err
	}
	image := agentImage{archive: filepath.Join(folder, "agent.tar")}
	image.name, err = agentimage.ForKind(ctx, image.archive)
	return image, err
}

func (a agentImage) remove() {
	if a.archive != "" {
		_ = interrupt.Remove(filepath.Dir(a.archive)) // A folder that stays is no reason to fail the run.
	}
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
