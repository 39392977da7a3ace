package chart

import (
	"errors"
	"testing"

	"github.com/midflight-dev/midflight/internal/helmvalues"
	"github.com/midflight-dev/midflight/internal/kube/kubetest"
)

func TestOnlyASchemaThatRefusesGivesErrSchema(t *testing.T) {
	const integer = `{"properties": {"size": {"type": "integer"}}}`
	values := helmvalues.Values{"size": "big", "db": helmvalues.Values{"size": "big"}}
	for name, test := range map[string]struct {
		files   files
		refused bool
		text    string
	}{
		"the chart's": {files{"values.schema.json": integer}, true, "/size"},
		"a subchart's": {files{
			"charts/db/Chart.yaml": "{apiVersion: v2, name: db, version: 1.0.0}", "charts/db/values.schema.json": integer,
		}, true, "db:"},
		"one that does not load": {files{"values.schema.json": `{"$ref": "absent.json"}`}, false, "absent.json"},
		"a template that fails":  {files{"templates/a.yaml": `{{ fail "no" }}`}, false, "a.yaml"},
	} {
		t.Run(name, func(t *testing.T) {
			c := localChart(t, "1.0.0", test.files)
			_, rendering := c.Render("app", "shop", "", values, true)
			_, previewing := c.Preview(Preview{Name: "app", Values: values})
			for _, err := range []error{rendering, previewing} {
				kubetest.WantError(t, err, test.text)
				if errors.Is(err, ErrSchema) != test.refused {
					t.Errorf("%q: want ErrSchema to be %v", err, test.refused)
				}
			}
		})
	}
}
