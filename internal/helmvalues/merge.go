package helmvalues

import (
	"errors"
	"fmt"
	"regexp"
	"strings"

	"github.com/mitchellh/copystructure"
	"helm.sh/helm/v3/pkg/strvals"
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

var quoted = regexp.MustCompile(`(?s)".*"`)

// ApplySet changes values in place by assignments in the syntax of Helm's --set.
func ApplySet(values Values, assignments []string) error {
	for _, assignment := range assignments {
		if err := strvals.ParseInto(assignment, values); err != nil {
			// Helm's error quotes what follows a comma, which may be the rest of a password.
			key, _, assigns := strings.Cut(assignment, "=")
			if !assigns {
				return errors.New("set: a key has no value; write KEY=VALUE")
			}
			return fmt.Errorf(`set %s: %s; write KEY=VALUE, with \, for a comma in a value`, key,
				quoted.ReplaceAllString(err.Error(), "…"))
		}
	}
	return nil
}
