package chart

import (
	"regexp"

	helmchart "helm.sh/helm/v3/pkg/chart"
)

var (
	templateAction = regexp.MustCompile(`(?s)\{\{.*?\}\}`)
	// A call at the start of a pipeline. Strings are matched too, so that what is in them is left alone.
	stringOrKeyMaker = regexp.MustCompile(`"(?:[^"\\]|\\.)*"|` + "`[^`]*`" + `|((?:=|\(|\{\{-?)\s*)(genCA|genSelfSignedCert|genSignedCert)\b`)
)

// useQuickKeys has the chart's certificates made with ECDSA keys. They are as valid and as random as with RSA, whose
// keys take most of a render's time. It changes the templates' text, because Helm 3 lets no function be replaced.
func useQuickKeys(c *helmchart.Chart) {
	for i, file := range c.Templates {
		c.Templates[i] = &helmchart.File{Name: file.Name, Data: templateAction.ReplaceAllFunc(file.Data, func(action []byte) []byte {
			return stringOrKeyMaker.ReplaceAllFunc(action, func(match []byte) []byte {
				if match[0] == '"' || match[0] == '`' {
					return match
				}
				return stringOrKeyMaker.ReplaceAll(match, []byte(`${1}genPrivateKey "ecdsa" | ${2}WithKey`))
			})
		})}
	}
	for _, subchart := range c.Dependencies() {
		useQuickKeys(subchart)
	}
}
