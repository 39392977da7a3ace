package clusters

import (
	"errors"
	"fmt"
	"strings"
	"sync"

	"github.com/distribution/reference"
	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/midflight-dev/midflight/results"
)

// identities knows the digests under which a node may report each loaded image.
type identities struct {
	// known is a set of identity.
	known sync.Map
}

type identity struct{ digest, id string }

// add takes the digest of the imported index too, since containerd 2 names an image after it.
func (i *identities) add(images []archivedImage, index v1.Hash) {
	for _, image := range images {
		i.known.Store(identity{index.String(), image.id}, true)
		for _, name := range image.names() {
			if pinned, isPinned := name.(reference.Digested); isPinned {
				i.known.Store(identity{pinned.Digest().String(), image.id}, true)
			}
		}
	}
}

// match reports whether a container's imageID, which is an ID or a name with a digest, is that of the image.
func (i *identities) match(imageID string, image results.Image) bool {
	digest := imageID[strings.LastIndex(imageID, "@")+1:]
	_, isKnown := i.known.Load(identity{digest, image.ID})
	return isKnown || digest == image.ID
}

// CheckImages fails if a pod named one of the loaded images and ran another.
func (c *Cluster) CheckImages(loaded []results.Image, pods []*results.Pod) error {
	var failures []error
	for _, image := range loaded {
		failures = append(failures, c.checkImage(image, pods))
	}
	return errors.Join(failures...)
}

// checkImage lets a pod pin the image's tag to another digest, as an old release may, if some pod ran the image.
func (c *Cluster) checkImage(image results.Image, pods []*results.Pod) error {
	ran := false
	var pinnedElsewhere error
	for _, pod := range pods {
		for _, container := range pod.Containers {
			tagged, _, isPinned := strings.Cut(container.Image, "@")
			if container.ImageID == "" || fullName(tagged) != fullName(image.Ref) {
				continue
			}
			if c.identities.match(container.ImageID, image) {
				ran = true
				continue
			}
			mismatch := fmt.Errorf("pod %s/%s ran %s, which is not the loaded image %s (%s)",
				pod.Namespace, pod.Name, container.ImageID, image.Ref, image.ID)
			if !isPinned {
				return fmt.Errorf("%w; give each build a tag of its own, and on an attached cluster do not pull it", mismatch)
			}
			pinnedElsewhere = fmt.Errorf("%w; the chart pins another digest", mismatch)
		}
	}
	if ran {
		return nil
	}
	return pinnedElsewhere
}
