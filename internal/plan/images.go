package plan

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"

	"github.com/midflight-dev/midflight/clusters"
	"github.com/midflight-dev/midflight/internal/goimage"
	"github.com/midflight-dev/midflight/internal/interrupt"
	"github.com/midflight-dev/midflight/scenarios"
)

// WithImages builds the leg's Go images and finds the others, and returns a plan that holds their IDs.
// The caller must Close that plan.
func (p *Plan) WithImages(ctx context.Context) (*Plan, error) {
	ready := *p
	ready.Images, ready.Record.Images = []string{}, slices.Clone(p.Record.Images)
	for _, image := range p.distinctImages() {
		if err := ready.addImage(ctx, image.Image); err != nil {
			return nil, errors.Join(p.Secrets.Error(p.Leg.Errorf(image.Path, "%w", err)), ready.Close())
		}
	}
	return &ready, nil
}

func (p *Plan) distinctImages() (images []scenarios.PlannedImage) {
	seen := map[string]bool{}
	var stops []Stop
	for _, release := range p.Releases() {
		stops = append(stops, release.Stops...)
	}
	for _, stop := range stops {
		for _, image := range stop.Images {
			if !seen[image.Name] {
				seen[image.Name] = true
				images = append(images, image)
			}
		}
	}
	return images
}

func (p *Plan) addImage(ctx context.Context, image scenarios.Image) (err error) {
	source := image.Name
	if image.Go != "" {
		source, err = p.buildImage(ctx, image)
		if err != nil {
			return err
		}
	}
	found, err := clusters.InspectImage(ctx, source)
	p.Images, p.Record.Images = append(p.Images, source), append(p.Record.Images, found...)
	return err
}

func (p *Plan) buildImage(ctx context.Context, image scenarios.Image) (archive string, err error) {
	if p.imageFolder == "" {
		p.imageFolder, err = interrupt.TempDir("midflight-images-")
		if err != nil {
			return "", err
		}
	}
	archive = filepath.Join(p.imageFolder, fmt.Sprintf("%d.tar", len(p.Images)))
	return archive, goimage.Build(ctx, image.Go, image.Name, image.Env, archive)
}

// Close removes the images that WithImages built.
func (p *Plan) Close() error { return interrupt.Remove(p.imageFolder) }
