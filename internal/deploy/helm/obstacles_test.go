package helm

import (
	"net/http"
	"reflect"
	"testing"

	"github.com/midflight-dev/midflight/internal/deploy"
	"github.com/midflight-dev/midflight/internal/kube/kubetest"
)

func TestObstaclesAreWhatDidNotAnswer(t *testing.T) {
	const call = `Post "https://guard.ops.svc:443/check?timeout=10s": connection refused`
	const silent = `Internal error occurred: failed calling webhook "w": failed to call webhook: ` + call
	const unconverted = "conversion webhook for a/v1, Kind=B failed: " + call
	webhook, server := deploy.Obstacles{Webhooks: []string{"ops/guard"}}, deploy.Obstacles{APIServer: true}
	for name, test := range map[string]struct {
		code              int
		message, template string
		want              deploy.Obstacles
	}{
		"an admission webhook": {code: 500, message: silent, want: webhook},
		"a conversion webhook": {code: 500, message: unconverted, want: webhook},
		"a closed connection":  {want: server},
		"a server that leaves": {code: 503, message: "apiserver is shutting down", want: server},
		"a refusal":            {code: 422, message: "spec.selector: field is immutable"},
		"a lack of rights":     {code: 403, message: `User "ci" cannot patch resource "configmaps"`},
		"a denial":             {code: 503, message: `admission webhook "w" denied the request: ` + silent},
		"a chart's own words":  {template: "{{ fail `" + silent + "` }}"},
	} {
		t.Run(name, func(t *testing.T) {
			server, client := installed(t, nil)
			server.On(http.MethodPatch, "/settings", func(w http.ResponseWriter) bool {
				if test.code == 0 {
					panic(http.ErrAbortHandler)
				}
				return kubetest.Refuse(w, test.code, "", test.message)
			})
			got, err := client.withObstacles(func(client *Client) error {
				_, err := client.Upgrade(t.Context(), nextChart(t, test.template), Options{})
				return err
			})
			kubetest.WantError(t, err, test.message)
			if !reflect.DeepEqual(got, test.want) {
				t.Errorf("got %+v, want %+v", got, test.want)
			}
		})
	}
}
