package chart

import (
	"bytes"
	"regexp"

	helmchart "helm.sh/helm/v3/pkg/chart"
	"helm.sh/helm/v4/pkg/chart/common"
	chart4 "helm.sh/helm/v4/pkg/chart/v2"
)

var (
	templateAction = regexp.MustCompile(`(?s)\{\{.*?\}\}`)
	// stringOrKeyMaker matches a call at the start of a pipeline. It matches strings too, to skip what is in them.
	stringOrKeyMaker = regexp.MustCompile(`"(?:[^"\\]|\\.)*"|` + "`[^`]*`" +
		`|((?:=|\(|\{\{-?)\s*)(genCA|genSelfSignedCert|genSignedCert)\b`)
)

// useQuickKeys has the chart's certificates made with ECDSA keys. They are as valid and as random as with RSA, whose
// keys take most of a render's time. It changes the templates' text, because Helm 3 lets no function be replaced.
func useQuickKeys(c *helmchart.Chart) {
	for i, file := range c.Templates {
		c.Templates[i] = &helmchart.File{Name: file.Name, Data: withQuickKeys(file.Data)}
	}
	for _, subchart := range c.Dependencies() {
		useQuickKeys(subchart)
	}
}

func useQuickKeys4(c *chart4.Chart) {
	for i, file := range c.Templates {
		c.Templates[i] = &common.File{Name: file.Name, Data: withQuickKeys(file.Data)}
	}
	for _, subchart := range c.Dependencies() {
		useQuickKeys4(subchart)
	}
}

func withQuickKeys(template []byte) []byte {
	if !bytes.Contains(template, []byte("genCA")) && !bytes.Contains(template, []byte("SignedCert")) {
		return template
	}
	return templateAction.ReplaceAllFunc(template, func(action []byte) []byte {
		return stringOrKeyMaker.ReplaceAllFunc(action, withQuickKey)
	})
}

func withQuickKey(match []byte) []byte {
	if match[0] == '"' || match[0] == '`' {
		return match
	}
	return stringOrKeyMaker.ReplaceAll(match, []byte(`${1}genPrivateKey "ecdsa" | ${2}WithKey`))
}
