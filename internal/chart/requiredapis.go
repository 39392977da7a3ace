package chart

import (
	"fmt"
	"regexp"
	"slices"

	helmchart "helm.sh/helm/v3/pkg/chart"
	"helm.sh/helm/v3/pkg/chartutil"
)

// Renderer is one of the ways to render a chart.
type Renderer func(Preview) ([]Object, error)

// RequiredAPIs renders the chart as if the cluster had each API that it tests for, and then takes away those that it
// can do without, since having one may change what it renders, as for OpenShift. It returns none if they do not help.
func (c *Chart) RequiredAPIs(p Preview, render Renderer) (required []API, rendered []Object) {
	renderWith := func(apis []API) ([]Object, bool) {
		with := p
		with.assumed = apis
		objects, err := render(with)
		return objects, err == nil
	}
	loaded, err := c.Load()
	if err != nil {
		return nil, nil
	}
	required = testedAPIs(loaded)
	if len(required) == 0 {
		return nil, nil
	}
	rendered, renders := renderWith(required)
	if !renders {
		return nil, nil
	}
	for _, api := range slices.Clone(required) {
		fewer := slices.DeleteFunc(slices.Clone(required), func(other API) bool { return other == api })
		if len(fewer) == len(required) {
			continue
		}
		if objects, renders := renderWith(fewer); renders {
			required, rendered = fewer, objects
		}
	}
	return required, rendered
}

// withRequiredAPIs renders a chart with no cluster, and takes it that its users have any API that it insists on.
func (c *Chart) withRequiredAPIs(p Preview, render Renderer) ([]Object, error) {
	objects, err := render(p)
	if err == nil {
		return objects, nil
	}
	if required, objects := c.RequiredAPIs(p, render); len(required) > 0 {
		return objects, nil
	}
	return nil, fmt.Errorf("render %s %s: %w", c.Info.Name, c.Info.Version, c.compareHelms(err, p))
}

// apiTest finds the group, the version and any kind for which a template tests the cluster.
var apiTest = regexp.MustCompile(`APIVersions\.Has\s+"([a-z0-9-]+\.[a-z0-9.-]+)/(v\w+)(?:/(\w+))?"`)

// API is one that a template tests the cluster for. It has no kind if the template names none.
type API struct{ Group, Version, Kind string }

func testedAPIs(loaded *helmchart.Chart) (apis []API) {
	for _, template := range loaded.Templates {
		for _, match := range apiTest.FindAllStringSubmatch(string(template.Data), -1) {
			apis = append(apis, API{match[1], match[2], match[3]})
		}
	}
	for _, subchart := range loaded.Dependencies() {
		apis = append(apis, testedAPIs(subchart)...)
	}
	return apis
}

// withAPIs returns a copy of capabilities that has the APIs too.
func withAPIs(capabilities *chartutil.Capabilities, apis []API) *chartutil.Capabilities {
	more := capabilities.Copy()
	more.APIVersions = slices.Clip(more.APIVersions)
	for _, api := range apis {
		groupVersion := api.Group + "/" + api.Version
		more.APIVersions = append(more.APIVersions, groupVersion, groupVersion+"/"+api.Kind)
	}
	return more
}
