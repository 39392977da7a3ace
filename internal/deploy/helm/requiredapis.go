package helm

import (
	"context"
	"errors"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/midflight-dev/midflight/internal/chart"
	"github.com/midflight-dev/midflight/internal/deploy"
	"github.com/midflight-dev/midflight/internal/kube/apply"
)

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
	survey, surveyErr := apply.NewSurvey(ctx, c.config)
	if surveyErr != nil {
		return nil, surveyErr
	}
	objects := objectsOf(to.Chart.RequiredAPIs(preview, func(p chart.Preview) ([]chart.Object, error) {
		return to.Chart.PreviewOn(survey, p)
	}))
	added, provideErr := c.ProvideKinds(ctx, objects)
	if provideErr != nil {
		return nil, provideErr
	}
	if !added {
		return nil, err
	}
	return attempt()
}

// objectsOf returns the rendered objects of the APIs, and a made-up one for each kind that is named.
func objectsOf(apis []chart.API, rendered []chart.Object) (objects []*unstructured.Unstructured) {
	for _, api := range apis {
		apiVersion := api.Group + "/" + api.Version
		if api.Kind != "" {
			objects = append(objects, apply.Reference(apiVersion, api.Kind, "", ""))
		}
		for _, object := range rendered {
			if object.GetAPIVersion() == apiVersion {
				objects = append(objects, object.Unstructured)
			}
		}
	}
	return objects
}
