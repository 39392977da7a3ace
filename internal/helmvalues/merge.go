package helmvalues

import (
	"github.com/mitchellh/copystructure"
)

// Merge merges layers as Helm merges -f files: maps merge, anything else is replaced,
// and a null is kept so that it can remove a default. The result shares no map or list with them.
func Merge(layers ...Values) Values {
	merged := Values{}
	for _, layer := range layers {
		for key, value := range layer {
			below, belowIsMap := merged[key].(Values)
			if above, isMap := value.(Values); isMap && belowIsMap {
				merged[key] = Merge(below, above)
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
		return Merge(value)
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
	clone, err := copystructure.Copy(value)
	if err == nil {
		return clone
	}
	return value
}
