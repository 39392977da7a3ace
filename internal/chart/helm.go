package chart

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"runtime/debug"
	"strings"

	"helm.sh/helm/v3/pkg/chartutil"
	"helm.sh/helm/v3/pkg/postrender"
	"helm.sh/helm/v4/pkg/chart/common"
	"helm.sh/helm/v4/pkg/cli"
	"helm.sh/helm/v4/pkg/postrenderer"
)

// Helm is the one as which a chart renders. The zero value is Helm 3.
type Helm struct {
	Major int
	// PostRender is the user's post-renderer, or nil.
	PostRender func(manifests []byte) ([]byte, error)
}

// NewHelm finds a post-renderer, unless that is empty: a program for Helm 3, and a plugin for Helm 4.
func NewHelm(major int, postRenderer string, args []string) (_ Helm, err error) {
	if postRenderer == "" {
		return Helm{Major: major}, nil
	}
	var found postrenderer.PostRenderer
	if major == 4 {
		found, err = postrenderer.NewPostRendererPlugin(cli.New(), postRenderer, args...)
	} else {
		found, err = postrender.NewExec(postRenderer, args...)
	}
	if err != nil {
		wanted := map[int]string{3: "a program", 4: "an installed plugin of type postrenderer/v1"}[major]
		return Helm{}, fmt.Errorf("the post-renderer of Helm %d must be %s: %w", major, wanted, err)
	}
	return Helm{major, func(manifests []byte) ([]byte, error) {
		changed, err := found.Run(bytes.NewBuffer(manifests))
		if err != nil {
			return nil, err
		}
		return changed.Bytes(), nil
	}}, nil
}

// Other is the major version that this is not, with the same post-renderer.
func (h Helm) Other() Helm {
	if h.Major == 4 {
		return Helm{3, h.PostRender}
	}
	return Helm{4, h.PostRender}
}

// Version is that of the SDK in this program, such as 4.3.1.
func (h Helm) Version() string {
	version := chartutil.DefaultCapabilities.HelmVersion.Version
	if h.Major == 4 {
		version = common.DefaultCapabilities.HelmVersion.Version
	}
	// An SDK knows only its own minor version.
	if build, isKnown := debug.ReadBuildInfo(); isKnown {
		for _, module := range build.Deps {
			if strings.HasPrefix(module.Path, "helm.sh/helm/") && strings.HasPrefix(module.Version, version+".") {
				version = module.Version
			}
		}
	}
	return strings.TrimPrefix(version, "v")
}

// For returns the same chart, to be rendered as a Helm does.
func (c *Chart) For(helm Helm) *Chart {
	copied := *c
	copied.helm = helm
	return &copied
}

// Helm is the one as which the chart renders.
func (c *Chart) Helm() Helm { return Helm{cmp.Or(c.helm.Major, 3), c.helm.PostRender} }

// ErrOtherHelm marks the error of a chart that the other major version of Helm does render.
var ErrOtherHelm = errors.New("renders it")

// compareHelms adds to the error of a render that the other Helm has none, if that is so.
func (c *Chart) compareHelms(err error, p Preview) error {
	other := c.Helm().Other()
	if _, otherErr := c.For(other).preview(p); otherErr != nil {
		return err
	}
	return fmt.Errorf("%w (that is under Helm %d; Helm %d %w)", err, c.Helm().Major, other.Major, ErrOtherHelm)
}

// CheckReleaseName refuses what both Helms do.
func CheckReleaseName(name string) error {
	if err := chartutil.ValidateReleaseName(name); err != nil {
		return fmt.Errorf("release name %q: %w", name, err)
	}
	return nil
}
