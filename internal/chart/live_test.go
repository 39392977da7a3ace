package chart

import (
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/midflight-dev/midflight/internal/kube/apply"
	"github.com/midflight-dev/midflight/internal/kube/kubetest"
)

func TestPreviewOnSeesTheClusterAndWhatIsPlanned(t *testing.T) {
	config := kubetest.NewServer(t).Config()
	objects, err := apply.NewObjects(config, "shop")
	kubetest.Must(t, err)
	live := apply.Reference("v1", "ConfigMap", "shop", "live")
	kubetest.Must(t, objects.Apply(t.Context(), []*unstructured.Unstructured{live}))
	survey, err := apply.NewSurvey(t.Context(), config)
	kubetest.Must(t, err)

	c := localChart(t, "1.0.0", files{
		"crds/gears.yaml": strings.ReplaceAll(kubetest.WidgetCRD, "Widget", "Gear"),
		"templates/facts.yaml": kubetest.ConfigMap(`"{{ .Capabilities.KubeVersion.Version }}` +
			`{{ range list "batch/v1/Job" "example.test/v1/Gear" "apps/v1" }} {{ $.Capabilities.APIVersions.Has . }}{{ end }}` +
			`{{ range list "live" "planned" "absent" }} {{ empty (lookup "v1" "ConfigMap" "shop" .) }}{{ end }}"`),
	})
	planned := []*unstructured.Unstructured{apply.Reference("v1", "ConfigMap", "", "planned")}
	rendered, err := c.PreviewOn(survey, Preview{Name: "web", Namespace: "shop", Install: true, Existing: planned})
	kubetest.Must(t, err)
	kubetest.WantText(t, rendered[0].GetName(), "v1.33.0 true true false false false true")
}
