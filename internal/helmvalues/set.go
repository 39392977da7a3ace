package helmvalues

import (
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"regexp"
	"strings"

	"helm.sh/helm/v3/pkg/strvals"

	"github.com/midflight-dev/midflight/internal/download"
	"github.com/midflight-dev/midflight/internal/yamllimit"
)

// Assignments are the arguments of Helm's flags --set-json, --set, --set-string, --set-file and --set-literal.
type Assignments struct{ JSON, Set, String, File, Literal []string }

// ApplyTo changes values in place. Helm applies the flags in this order, whatever their order on its command line.
func (a Assignments) ApplyTo(values Values) error {
	for _, flag := range []struct {
		name  string
		texts []string
		parse func(string, Values) error
	}{
		{"set-json", a.JSON, parseJSON},
		{"set", a.Set, strvals.ParseInto},
		{"set-string", a.String, strvals.ParseIntoString},
		{"set-file", a.File, parseFile},
		{"set-literal", a.Literal, strvals.ParseLiteralInto},
	} {
		for _, text := range flag.texts {
			if err := flag.parse(text, values); err != nil {
				return assignmentError(flag.name, text, err)
			}
		}
	}
	return nil
}

// parseJSON also takes a whole object with no key, as Helm 4 does.
func parseJSON(text string, values Values) error {
	if !strings.HasPrefix(strings.TrimSpace(text), "{") {
		return strvals.ParseJSON(text, values)
	}
	var object Values
	err := json.Unmarshal([]byte(text), &object)
	maps.Copy(values, Merge(values, object))
	return err
}

func parseFile(text string, values Values) error {
	return strvals.ParseIntoFile(text, values, func(path []rune) (any, error) {
		file, err := os.Open(string(path))
		if err != nil {
			return nil, err
		}
		defer file.Close()
		content, err := download.ReadAtMost(file, yamllimit.MaxBytes)
		return string(content), err
	})
}

var quoted = regexp.MustCompile(`(?s)".*"`)

// assignmentError leaves out what Helm's error quotes, which may be the rest of a password.
func assignmentError(flag, text string, err error) error {
	key, _, assigns := strings.Cut(text, "=")
	if !assigns || strings.HasPrefix(strings.TrimSpace(text), "{") {
		return fmt.Errorf("%s: a key has no value, or is malformed; write KEY=VALUE", flag)
	}
	return fmt.Errorf(`%s %s: %s; write KEY=VALUE, with \, for a comma in a value`, flag, key,
		quoted.ReplaceAllString(err.Error(), "…"))
}
