package scenarios

import (
	"encoding"
	"encoding/json"
	"io/fs"
	"maps"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/santhosh-tekuri/jsonschema/v6"
	"go.yaml.in/yaml/v3"
)

type schemaNode = map[string]any

// definitions mirrors decode: null leaves anything unset, a scalar is a list of one, and any scalar may be a variable.
type definitions map[string]schemaNode

func (d definitions) of(t reflect.Type) schemaNode {
	orVariable := func(kind string) schemaNode {
		return schemaNode{
			"type": []string{kind, "string", "null"}, "pattern": `\$\{\{|^[-+.\deE]+$|^(?:true|false|True|False|yes|no|on|off)$`,
		}
	}
	scalar := schemaNode{"type": []string{"string", "number", "boolean", "null"}}
	if t.Kind() == reflect.Pointer {
		t = t.Elem()
	}
	switch reflect.New(t).Interface().(type) {
	case *Values:
		return schemaNode{"type": []string{"object", "null"}}
	case *Document:
		return schemaNode{}
	case *time.Duration:
		return schemaNode{"type": []string{"string", "null"}, "pattern": `\$\{\{|^([\d.]+(ns|us|µs|ms|s|m|h))+$`}
	case encoding.TextUnmarshaler:
		return scalar
	}
	switch t.Kind() {
	case reflect.Struct:
		if d[t.Name()] == nil {
			d[t.Name()] = d.ofStruct(t)
		}
		return schemaNode{"$ref": "#/definitions/" + t.Name()}
	case reflect.Map:
		return schemaNode{"type": []string{"object", "null"}, "additionalProperties": d.of(t.Elem())}
	case reflect.Slice:
		return schemaNode{"type": []string{"array", "string", "number", "null"}, "items": d.of(t.Elem())}
	case reflect.Bool:
		return orVariable("boolean")
	case reflect.Int:
		return orVariable("integer")
	case reflect.Float64:
		return orVariable("number")
	}
	return scalar
}

func (d definitions) ofStruct(t reflect.Type) schemaNode {
	kinds, properties := []string{"object", "null"}, schemaNode{}
	if _, short := reflect.New(t).Interface().(shorthand); short {
		kinds = append(kinds, "string", "number")
	}
	for key, field := range keyedFields(t) {
		properties[key] = d.of(field.Type)
	}
	return schemaNode{"type": kinds, "properties": properties, "additionalProperties": false}
}

func generateSchema() string {
	d := definitions{}
	leg := d.of(reflect.TypeFor[Leg]())
	// The loader takes these keys out before it decodes a leg.
	keys := d["Leg"]["properties"].(schemaNode)
	settings := d.of(reflect.TypeFor[Settings]())
	keys[dirKey] = d.of(reflect.TypeFor[string]())
	keys[overridesKey] = schemaNode{"anyOf": []schemaNode{settings, {"type": "array", "items": settings}}}
	keys[matrixKey] = d.ofStruct(reflect.TypeOf(struct {
		From       []string          `yaml:"from"`
		Kubernetes []string          `yaml:"kubernetes"`
		Values     map[string]Values `yaml:"values"`
	}{}))
	top := maps.Clone(keys)
	top[legsKey], top[optionsKey] = schemaNode{"type": "array", "items": leg},
		schemaNode{"type": "object", "additionalProperties": leg}
	text, _ := json.MarshalIndent(schemaNode{
		"$schema": "http://json-schema.org/draft-07/schema#", "title": "A midflight scenario",
		"type": "object", "properties": top, "additionalProperties": false, "definitions": d,
	}, "", " ")
	return string(text) + "\n"
}

func TestTheJSONSchemaIsThatOfTheTypes(t *testing.T) {
	generated := generateSchema()
	if *update {
		write(t, ".", "scenario.schema.json", generated)
	} else if generated != JSONSchema {
		t.Error("scenario.schema.json is out of date; run go test ./scenarios -update")
	}
	compiler := jsonschema.NewCompiler()
	document, err := jsonschema.UnmarshalJSON(strings.NewReader(generated))
	if err != nil || compiler.AddResource("scenario.json", document) != nil {
		t.Fatal(err)
	}
	schema := compiler.MustCompile("scenario.json")
	validate := func(text []byte) error {
		var value any
		if err := yaml.Unmarshal(text, &value); err != nil {
			t.Fatal(err)
		}
		return schema.Validate(value)
	}
	for name, file := range builtins {
		text, err := fs.ReadFile(shipped, file)
		if err != nil || validate(text) != nil {
			t.Errorf("builtin:%s: %v %v", name, err, validate(text))
		}
	}
	for _, bad := range []string{
		"timming: {}", "timing: {settle: 5}", "rate: fast", "legs: [{name: a, streams: [{targte: b}]}]", "matrix: {form: []}",
	} {
		if validate([]byte(bad)) == nil {
			t.Errorf("the schema accepts %s", bad)
		}
	}
}
