package lint

import (
	"slices"
	"strings"

	"github.com/midflight-dev/midflight/internal/redact"
)

const longestValue = 200

// freeTextFields hold whatever a chart chooses, and so may hold a credential.
var freeTextFields = []string{
	"data", "stringData", "binaryData", "annotations", "args", "command", "env", "httpHeaders",
}

// publicText gathers the rest of the built-in objects: names, images, ports and the words of Kubernetes' API.
func (c *comparison) publicText() map[string]bool {
	public := map[string]bool{}
	var gather func(value any)
	gather = func(value any) {
		switch typed := value.(type) {
		case tree:
			for key, child := range typed {
				if !slices.Contains(freeTextFields, key) {
					gather(child)
				}
			}
		case []any:
			for _, child := range typed {
				gather(child)
			}
		case string:
			addImageParts(public, typed)
		}
	}
	for _, o := range slices.Concat(c.old.objects, c.next.objects) {
		if group := o.GroupVersionKind().Group; !strings.Contains(group, ".") || strings.HasSuffix(group, ".k8s.io") {
			gather(o.Object)
		}
	}
	return public
}

// addImageParts adds a text, and the registry, repository and tag that charts join to make an image's name.
func addImageParts(public map[string]bool, text string) {
	name, tag, _ := strings.Cut(text, ":")
	registry, repository, _ := strings.Cut(name, "/")
	for _, part := range []string{text, name, tag, registry, repository} {
		public[part] = true
	}
}

// show gives a default as JSON. It masks text unless its form or its place shows that it is no credential.
func (v valuesComparison) show(value any) string {
	isPublic := func(text string) bool { return v.public[text] || redact.IsWord(text) }
	letters := []rune(shown(v.Secrets.Shown(value, isPublic)))
	if len(letters) > longestValue {
		return string(letters[:longestValue]) + "…"
	}
	return string(letters)
}
