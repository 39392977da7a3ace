package apply

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	utiljson "k8s.io/apimachinery/pkg/util/json"
	utilyaml "k8s.io/apimachinery/pkg/util/yaml"

	"github.com/midflight-dev/midflight/internal/yamllimit"
)

// ParseManifests decodes YAML or JSON documents, flattening Lists and skipping empty documents.
// The name is used in errors.
func ParseManifests(name string, text []byte) ([]*unstructured.Unstructured, error) {
	const sniffBytes = 4096
	text = bytes.TrimPrefix(text, []byte("\xef\xbb\xbf"))
	if err := yamllimit.CheckAliases(text); err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	decoder := utilyaml.NewYAMLOrJSONDecoder(bytes.NewReader(text), sniffBytes)
	var objects []*unstructured.Unstructured
	for number := 1; ; number++ {
		found, err := nextDocument(decoder)
		if errors.Is(err, io.EOF) {
			return objects, nil
		}
		if err != nil {
			return nil, fmt.Errorf("%s, document %d: %w", name, number, err)
		}
		objects = append(objects, found...)
	}
}

func nextDocument(decoder *utilyaml.YAMLOrJSONDecoder) ([]*unstructured.Unstructured, error) {
	var raw json.RawMessage
	err := decoder.Decode(&raw)
	if err != nil || len(raw) == 0 {
		return nil, err
	}
	var document any
	// Unlike encoding/json, this keeps whole numbers as int64.
	err = utiljson.Unmarshal(raw, &document)
	if err != nil || document == nil {
		return nil, err
	}
	return flatten(document)
}

func flatten(document any) ([]*unstructured.Unstructured, error) {
	fields, ok := document.(map[string]any)
	if !ok {
		return nil, errors.New("it is not a Kubernetes object")
	}
	object := &unstructured.Unstructured{Object: fields}
	switch {
	case len(fields) == 0:
		return nil, nil
	case object.GetKind() == "":
		return nil, errors.New("it has no kind")
	case object.GetAPIVersion() == "":
		return nil, errors.New("it has no apiVersion")
	}
	items, hasItems := fields["items"].([]any)
	isList := hasItems && strings.HasSuffix(object.GetKind(), "List") ||
		fields["items"] == nil && object.GetKind() == "List"
	if !isList {
		return []*unstructured.Unstructured{object}, nil
	}
	var objects []*unstructured.Unstructured
	for i, item := range items {
		// The API server leaves the type off the items of a typed list.
		if fields, ok := item.(map[string]any); ok && fields["kind"] == nil && fields["apiVersion"] == nil {
			fields["kind"], fields["apiVersion"] = strings.TrimSuffix(object.GetKind(), "List"), object.GetAPIVersion()
		}
		found, err := flatten(item)
		if err != nil {
			return nil, fmt.Errorf("item %d: %w", i+1, err)
		}
		objects = append(objects, found...)
	}
	return objects, nil
}
