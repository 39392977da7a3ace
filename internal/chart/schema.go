package chart

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	helmchart "helm.sh/helm/v3/pkg/chart"
	"helm.sh/helm/v3/pkg/chartutil"
	"helm.sh/helm/v4/pkg/chart/common"
	"helm.sh/helm/v4/pkg/chart/common/util"
	chart4 "helm.sh/helm/v4/pkg/chart/v2"
)

// ErrSchema means that the values.schema.json of the chart, or of a subchart, refuses the values.
// A schema that cannot be loaded, such as one that refers to a host that is out of reach, gives another error.
var ErrSchema = errors.New("the chart's schema refuses the values")

// checkSchema validates coalesced values as Helm 3 does.
func checkSchema(c *helmchart.Chart, values chartutil.Values) error {
	if err := chartutil.ValidateAgainstSchema(c, values); err != nil {
		return schemaError(err, refuses(c, values))
	}
	return nil
}

func checkSchema4(c *chart4.Chart, values common.Values) error {
	if err := util.ValidateAgainstSchema(c, values); err != nil {
		return schemaError(err, refuses4(c, values))
	}
	return nil
}

func schemaError(err error, isRefusal bool) error {
	reasons := strings.TrimSpace(err.Error())
	if isRefusal {
		return fmt.Errorf("%w: %s", ErrSchema, reasons)
	}
	return fmt.Errorf("the values cannot be checked against the chart's schema: %s", reasons)
}

// refuses repeats Helm's walk over the subcharts, because that keeps only the text of each error.
func refuses(c *helmchart.Chart, values chartutil.Values) bool {
	var refusal chartutil.JSONSchemaValidationError
	if c.Schema != nil && errors.As(chartutil.ValidateAgainstSingleSchema(values, c.Schema), &refusal) {
		return true
	}
	return slices.ContainsFunc(c.Dependencies(), func(subchart *helmchart.Chart) bool {
		own, isTable := values[subchart.Name()].(map[string]any)
		return isTable && refuses(subchart, own)
	})
}

func refuses4(c *chart4.Chart, values common.Values) bool {
	var refusal util.JSONSchemaValidationError
	if c.Schema != nil && errors.As(util.ValidateAgainstSingleSchema(values, c.Schema), &refusal) {
		return true
	}
	return slices.ContainsFunc(c.Dependencies(), func(subchart *chart4.Chart) bool {
		own, isTable := values[subchart.Name()].(map[string]any)
		return isTable && refuses4(subchart, own)
	})
}
