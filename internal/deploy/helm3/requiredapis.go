package helm3

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"

	helmchart "helm.sh/helm/v3/pkg/chart"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/midflight-dev/midflight/internal/chart"
	"github.com/midflight-dev/midflight/internal/deploy"
	"github.com/midflight-dev/midflight/internal/kube/apply"
)

// apiTest finds the group, the version and any kind for which a template tests the cluster.
var apiTest = regexp.MustCompile(`APIVersions\.Has\s+"([a-z0-9-]+\.[a-z0-9.-]+)/(v\w+)(?:/(\w+))?"`)

// testedAPI has no kind if the template names none.
type testedAPI struct{ group, version, kind string }

func testedAPIs(loaded *helmchart.Chart) (apis []testedAPI) {
	for _, template := range loaded.Templates {
		for _, match := range apiTest.FindAllStringSubmatch(string(template.Data), -1) {
			apis = append(apis, testedAPI{match[1], match[2], match[3]})
		}
	}
	for _, subchart := range loaded.Dependencies() {
		apis = append(apis, testedAPIs(subchart)...)
	}
	return apis
}

// withRequiredAPIs makes a second attempt if the chart refused to render for want of an API that could be provided.
// Such a refusal comes before Helm has changed the release.
func (c *Client) withRequiredAPIs(
	ctx context.Context, to deploy.Version, isInstall bool, attempt func() ([]deploy.Hook, error),
) ([]deploy.Hook, error) {
	hooks, err := attempt()
	if c.ProvideKinds == nil || len(hooks) > 0 || !errors.Is(err, deploy.ErrRejected) {
		return hooks, err
	}
	preview := chart.Preview{Name: c.name, Namespace: c.namespace, Values: to.Values, Install: isInstall}
	objects, findErr := c.objectsOfRequiredAPIs(ctx, to.Chart, preview)
	if findErr != nil {
		return nil, findErr
	}
	added, provideErr := c.ProvideKinds(ctx, objects)
	if provideErr != nil {
		return nil, provideErr
	}
	if !added {
		return nil, err
	}
	return attempt()
}

// objectsOfRequiredAPIs renders the chart as if the cluster had each API that it tests for, and then takes away those
// that it can do without. Having one may change what the chart renders, as for OpenShift.
func (c *Client) objectsOfRequiredAPIs(
	ctx context.Context, to *chart.Chart, preview chart.Preview,
) ([]*unstructured.Unstructured, error) {
	loaded, err := to.Load()
	if err != nil {
		return nil, err
	}
	required := testedAPIs(loaded)
	if len(required) == 0 {
		return nil, nil
	}
	survey, err := apply.NewSurvey(ctx, c.config)
	if err != nil {
		return nil, err
	}
	renderWith := func(apis []testedAPI) ([]chart.Object, bool) {
		preview.Existing = pretendCRDs(apis)
		objects, err := to.PreviewOn(survey, preview)
		return objects, err == nil
	}
	rendered, renders := renderWith(required)
	if !renders {
		return nil, nil
	}
	for _, api := range slices.Clone(required) {
		fewer := slices.DeleteFunc(slices.Clone(required), func(other testedAPI) bool { return other == api })
		if len(fewer) == len(required) {
			continue
		}
		if objects, renders := renderWith(fewer); renders {
			required, rendered = fewer, objects
		}
	}
	return objectsOf(required, rendered), nil
}

func pretendCRDs(apis []testedAPI) (crds []*unstructured.Unstructured) {
	const manifest = `{"apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition",
		"spec": {"group": %q, "names": {"kind": %q}, "versions": [{"name": %q, "served": true}]}}`
	for _, api := range apis {
		var crd unstructured.Unstructured
		if crd.UnmarshalJSON(fmt.Appendf(nil, manifest, api.group, api.kind, api.version)) == nil {
			crds = append(crds, &crd)
		}
	}
	return crds
}

// objectsOf returns the rendered objects of the APIs, and a made-up one for each kind that is named.
func objectsOf(apis []testedAPI, rendered []chart.Object) (objects []*unstructured.Unstructured) {
	for _, api := range apis {
		apiVersion := api.group + "/" + api.version
		if api.kind != "" {
			objects = append(objects, apply.Reference(apiVersion, api.kind, "", ""))
		}
		for _, object := range rendered {
			if object.GetAPIVersion() == apiVersion {
				objects = append(objects, object.Unstructured)
			}
		}
	}
	return objects
}
