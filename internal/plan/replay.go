package plan

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/midflight-dev/midflight/results"
	"github.com/midflight-dev/midflight/scenarios"
)

// scenarioFile is the leg in a run directory. No verdict depends on it.
const scenarioFile = "scenario.yaml"

// Save writes into a run directory what Replay needs.
func (p *Plan) Save(dir string) error {
	if p.isPatched() {
		return nil // Its scenario would run without the patches.
	}
	text, err := p.Leg.Saved(p.Secrets)
	if err != nil {
		return err
	}
	return os.WriteFile(filepath.Join(dir, scenarioFile), text, 0o644)
}

// Replay resolves the plan of a saved run again, with its images. It refuses one that is no longer the same.
func Replay(ctx context.Context, dir string, replay scenarios.Replay, note func(string)) (*Plan, error) {
	saved, err := results.Open(dir)
	if err != nil {
		return nil, err
	}
	file := filepath.Join(dir, scenarioFile)
	if _, err := os.Stat(file); errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("%s has no %s; only a run of a chart as it is can be replayed", dir, scenarioFile)
	}
	var versions []string
	for _, release := range saved.Run.Releases {
		versions = append(versions, release.Version)
	}
	// A run that names no deployer was made when there was only Helm 3.
	if len(saved.Run.Deployers) == 0 {
		replay.Helm = cmp.Or(replay.Helm, "3")
	}
	leg, err := replay.Load(file, versions, note)
	if err != nil {
		return nil, err
	}
	for _, component := range saved.Run.Deployers[min(1, len(saved.Run.Deployers)):] {
		var versions []string
		for _, release := range component.Releases {
			versions = append(versions, release.Version)
		}
		leg.PinComponent(component.Component, versions)
	}
	p, err := Resolve(ctx, leg, note)
	if err != nil {
		return nil, err
	}
	return p.Repeating(ctx, saved.Run)
}

// Repeating is WithImages for a plan that must be the same as an earlier run's.
func (p *Plan) Repeating(ctx context.Context, earlier results.Run) (*Plan, error) {
	ready, err := p.WithImages(ctx)
	if err != nil {
		return nil, err
	}
	if err := checkSame(earlier, ready.Record); err != nil {
		return nil, errors.Join(p.Secrets.Error(err), ready.Close())
	}
	return ready, nil
}

// SharingImagesOf is Repeating for a plan that is run while the earlier one is still open. It builds nothing.
func (p *Plan) SharingImagesOf(earlier *Plan) (*Plan, error) {
	ready := *p
	ready.Images, ready.Record.Images = earlier.Images, earlier.Record.Images
	return &ready, p.Secrets.Error(checkSame(earlier.Record, ready.Record))
}
