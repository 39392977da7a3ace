package release

import (
	"fmt"
	"strings"

	"github.com/mitchellh/copystructure"
	"helm.sh/helm/v3/pkg/strvals"
)

// Values are a chart's values, as decoded from YAML.
type Values = map[string]any

// MergeValues merges layers as Helm merges -f files: maps merge, anything else is replaced,
// and a null is kept so that it can remove a default. The result shares no map or list with them.
func MergeValues(layers ...Values) Values {
	merged := Values{}
	for _, layer := range layers {
		for key, value := range layer {
			below, belowIsMap := merged[key].(Values)
			if above, isMap := value.(Values); isMap && belowIsMap {
				merged[key] = MergeValues(below, above)
			} else {
				merged[key] = cloneValue(value)
			}
		}
	}
	return merged
}

func cloneValue(value any) any {
	switch value := value.(type) {
	case Values:
		return MergeValues(value)
	case []any:
		list := make([]any, len(value))
		for i, item := range value {
			list[i] = cloneValue(item)
		}
		return list
	case nil, string, bool, int, int64, float64:
		return value
	}
	// Values built in Go may hold other containers, such as a []string.
	if clone, err := copystructure.Copy(value); err == nil {
		return clone
	}
	return value
}

// ApplySet changes values in place by assignments in the syntax of Helm's --set.
func ApplySet(values Values, assignments []string) error {
	for _, assignment := range assignments {
		if err := strvals.ParseInto(assignment, values); err != nil {
			key, _, _ := strings.Cut(assignment, "=") // the value may be a secret
			return fmt.Errorf("set %s: %w", key, err)
		}
	}
	return nil
}
