package chart

import (
	"fmt"
	"slices"
	"strings"

	"helm.sh/helm/v3/pkg/releaseutil"
)

// inInstallOrder returns the manifests and then the hooks, after any post-renderer. Helm 3 shows it no hook.
func (c *Chart) inInstallOrder(files map[string]string) ([]Object, error) {
	found, manifests, err := releaseutil.SortManifests(files, nil, releaseutil.InstallOrder)
	if err != nil {
		return nil, err
	}
	var hooks []releaseutil.Manifest
	for _, hook := range found {
		hooks = append(hooks, releaseutil.Manifest{Name: hook.Path, Content: hook.Manifest})
	}
	switch {
	case c.helm.PostRender == nil:
		return c.parse(slices.Concat(manifests, hooks))
	case c.helm.Major == 4:
		return c.postRender(slices.Concat(manifests, hooks))
	}
	changed, err := c.postRender(manifests)
	if err != nil {
		return nil, err
	}
	unchanged, err := c.parse(hooks)
	return append(changed, unchanged...), err
}

// postRender gives each object the source of the document that had its kind and name.
func (c *Chart) postRender(documents []releaseutil.Manifest) ([]Object, error) {
	var text strings.Builder
	for _, document := range documents {
		fmt.Fprintf(&text, "---\n# Source: %s\n%s\n", document.Name, document.Content)
	}
	changed, err := c.helm.PostRender([]byte(text.String()))
	if err != nil {
		return nil, fmt.Errorf("the post-renderer failed: %w", err)
	}
	objects, err := c.parse([]releaseutil.Manifest{{Name: "the post-renderer's output", Content: string(changed)}})
	if err != nil {
		return nil, err
	}
	sources := map[[2]string]string{}
	originals, _ := c.parse(documents) // It may take the post-renderer to make them valid.
	for _, original := range originals {
		sources[[2]string{original.GetKind(), original.GetName()}] = original.Source
	}
	for i, object := range objects {
		objects[i].Source = sources[[2]string{object.GetKind(), object.GetName()}]
	}
	return objects, nil
}
