package harness

import (
	"context"
	"fmt"
	"path/filepath"
	"slices"

	"github.com/midflight-dev/midflight/clusters"
	"github.com/midflight-dev/midflight/internal/goimage"
	"github.com/midflight-dev/midflight/internal/interrupt"
	"github.com/midflight-dev/midflight/scenarios"
)

// PrepareImages builds the leg's Go images and finds the others, so that the plan holds their IDs.
// Run calls it if nobody has. Close removes what it built.
func (j *Job) PrepareImages(ctx context.Context) error {
	if j.images != nil {
		return nil
	}
	var names []string
	sources := []string{}
	for _, stop := range j.plan.Stops {
		for _, image := range stop.Images {
			if slices.Contains(names, image.Name) {
				continue
			}
			source, err := j.sourceOf(ctx, image.Image, len(names))
			if err != nil {
				return j.leg.Errorf(image.Path, "%w", err)
			}
			found, err := clusters.InspectImage(ctx, source)
			if err != nil {
				return j.leg.Errorf(image.Path, "%w", err)
			}
			names, sources, j.record.Images = append(names, image.Name), append(sources, source), append(j.record.Images, found...)
		}
	}
	j.images = sources
	return nil
}

func (j *Job) sourceOf(ctx context.Context, image scenarios.Image, number int) (string, error) {
	if image.Go == "" {
		return image.Name, nil
	}
	archive, err := j.scratchFile(fmt.Sprintf("%d.tar", number))
	if err != nil {
		return "", err
	}
	return archive, goimage.Build(ctx, image.Go, image.Name, image.Env, archive)
}

func (j *Job) scratchFile(name string) (path string, err error) {
	if j.scratch == "" {
		j.scratch, err = interrupt.TempDir("midflight-images-")
	}
	return filepath.Join(j.scratch, name), err
}

// Close removes the job's temporary files.
func (j *Job) Close() error { return interrupt.Remove(j.scratch) }
