package lint

import (
	"cmp"
	"slices"
	"strings"
)

type imageRef struct{ repository, tag, digest string }

func parseImage(image string) (ref imageRef) {
	ref.repository, ref.digest, _ = strings.Cut(image, "@")
	// A colon before the last slash is a registry's port.
	if at := strings.LastIndex(ref.repository, ":"); at > strings.LastIndex(ref.repository, "/") {
		ref.repository, ref.tag = ref.repository[:at], ref.repository[at+1:]
	}
	return ref
}

var movingTags = []string{"latest", "main", "master", "stable", "edge", "nightly", "canary", "dev", "develop", "head"}

func (c *comparison) checkImages() {
	var before []imageRef
	for _, w := range c.old.workloads {
		for _, container := range w.containers() {
			before = append(before, parseImage(container.Image))
		}
	}
	for _, w := range c.next.workloads {
		for _, container := range w.containers() {
			ref, at := parseImage(container.Image), w.inContainer(container.Name, "image")
			tag := cmp.Or(ref.tag, "latest")
			if ref.digest == "" && ref.repository != "" && slices.Contains(movingTags, tag) {
				c.find(mutableImageTag, warns, at, "Use a version tag or a digest.",
					"The tag %s moves, so each node may run another image, and a rollback does not bring the old one back.", tag)
			}
			if ref.tag != "" && ref.digest != "" && slices.ContainsFunc(before, func(old imageRef) bool {
				return old.repository == ref.repository && old.tag == ref.tag && old.digest != "" && old.digest != ref.digest
			}) {
				c.find(imageTagReused, warns, at, "Give each build a tag of its own.",
					"The releases pin %s:%s to different digests, so the tag was moved.", ref.repository, ref.tag)
			}
		}
	}
	ids := map[string]string{}
	for _, image := range c.Images {
		if id := cmp.Or(ids[image.Ref], image.ID); id != image.ID {
			c.find(imageTagReused, fails, place{object: "Image/" + image.Ref}, "Give each build a tag of its own.",
				"Two of the images to load have this tag (%.19s and %.19s). A node keeps one, so both releases would run it.", id,
				image.ID)
		}
		ids[image.Ref] = image.ID
	}
}
