package scenarios

import (
	"encoding"
	"encoding/json"
	"fmt"
	"iter"
	"maps"
	"math"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"time"

	"go.yaml.in/yaml/v3"

	"github.com/midflight-dev/midflight/internal/suggest"
)

// source remembers where each setting was written, so that a later error can point at it.
type source struct {
	file  string
	lines map[string]int // by path, such as streams[0].rate
}

// shorthand is a struct for which a plain string stands for one field.
type shorthand interface{ shortField() string }

func (Stop) shortField() string  { return "chart" }
func (Image) shortField() string { return "name" }
func (Text) shortField() string  { return "contains" }

// decode is stricter than the YAML library's own: it knows every key, keeps a scalar's text as written,
// and says where it is and what was meant.
func (s source) decode(node *yaml.Node, into reflect.Value, path string) error {
	if _, known := s.lines[path]; !known {
		s.lines[path] = node.Line
	}
	if isNull(node) {
		return nil
	}
	if into.Kind() == reflect.Pointer {
		into.Set(reflect.New(into.Type().Elem()))
		into = into.Elem()
	}
	switch target := into.Addr().Interface().(type) {
	case *Values:
		return decodeValues(node, target, path)
	case *Document:
		text, err := json.Marshal(nodeValue(node))
		*target = Document(text)
		return err
	case encoding.TextUnmarshaler:
		return decodeScalar(node, path, func(text string) error { return target.UnmarshalText([]byte(text)) })
	case shorthand:
		node = longhand(node, target.shortField())
	}
	switch into.Kind() {
	case reflect.Struct:
		return s.decodeStruct(node, into, path)
	case reflect.Map:
		return s.decodeMap(node, into, path)
	case reflect.Slice:
		return s.decodeList(node, into, path)
	default:
		return decodeScalar(node, path, func(text string) error { return setScalar(into, text) })
	}
}

func longhand(node *yaml.Node, key string) *yaml.Node {
	if node.Kind != yaml.ScalarNode || isNull(node) {
		return node
	}
	return underKey(key, node)
}

func needMapping(node *yaml.Node, path string) error {
	if node.Kind != yaml.MappingNode {
		return errorAt(node, "%s needs keys and values, found %s", path, describe(node))
	}
	return nil
}

func decodeValues(node *yaml.Node, into *Values, path string) error {
	if err := needMapping(node, path); err != nil {
		return err
	}
	*into = nodeValue(node).(Values)
	return nil
}

// keyedFields yields the fields that a scenario can set, by their keys.
func keyedFields(structType reflect.Type) iter.Seq2[string, reflect.StructField] {
	return func(yield func(string, reflect.StructField) bool) {
		for _, field := range reflect.VisibleFields(structType) {
			key := field.Tag.Get("yaml")
			if key != "" && key != "-" && !field.Anonymous && !yield(key, field) {
				return
			}
		}
	}
}

func (s source) decodeStruct(node *yaml.Node, into reflect.Value, path string) error {
	if err := needMapping(node, path); err != nil {
		return err
	}
	fields := maps.Collect(keyedFields(into.Type()))
	for key, value := range pairs(node) {
		if instead := removedKeys[path+"."+key.Value]; instead != "" {
			return errorAt(key, "%s.%s is no more: %s", path, key.Value, instead)
		}
		field, known := fields[key.Value]
		if !known {
			choices, where := slices.Collect(maps.Keys(fields)), " in "+path
			if path == "" {
				choices, where = append(choices, legsKey, optionsKey), ""
			}
			return errorAt(key, "unknown key %q%s; %s", key.Value, where, suggest.Instead(key.Value, choices))
		}
		child := strings.TrimPrefix(path+"."+key.Value, ".")
		s.lines[child] = key.Line
		if err := s.decode(value, into.FieldByIndex(field.Index), child); err != nil {
			return err
		}
	}
	return nil
}

func (s source) decodeMap(node *yaml.Node, into reflect.Value, path string) error {
	if err := needMapping(node, path); err != nil {
		return err
	}
	into.Set(reflect.MakeMap(into.Type()))
	for key, value := range pairs(node) {
		element := reflect.New(into.Type().Elem()).Elem()
		if err := s.decode(value, element, path+"."+key.Value); err != nil {
			return err
		}
		into.SetMapIndex(reflect.ValueOf(key.Value), element)
	}
	return nil
}

// decodeList takes a lone scalar as a list of one.
func (s source) decodeList(node *yaml.Node, into reflect.Value, path string) error {
	items := node.Content
	switch node.Kind {
	case yaml.ScalarNode:
		items = []*yaml.Node{node}
	case yaml.MappingNode:
		return errorAt(node, "%s needs a list; start each item with \"- \"", path)
	}
	into.Set(reflect.MakeSlice(into.Type(), len(items), len(items)))
	for i, item := range items {
		if isNull(item) {
			return errorAt(item, "%s has an empty item", path)
		}
		if err := s.decode(item, into.Index(i), fmt.Sprintf("%s[%d]", path, i)); err != nil {
			return err
		}
	}
	return nil
}

func decodeScalar(node *yaml.Node, path string, set func(string) error) error {
	if node.Kind != yaml.ScalarNode {
		return errorAt(node, "%s needs a single value, found %s", path, describe(node))
	}
	if err := set(node.Value); err != nil {
		return errorAt(node, "%s: %v", path, err)
	}
	return nil
}

func setScalar(into reflect.Value, text string) error {
	switch target := into.Addr().Interface().(type) {
	case *string:
		*target = text
	case *time.Duration:
		value, err := time.ParseDuration(text)
		if err != nil || value < 0 {
			return fmt.Errorf("%q is not a duration; write it like 500ms, 30s or 1h30m", text)
		}
		*target = value
	case *bool:
		switch strings.ToLower(text) {
		case "true", "yes", "y", "on":
			*target = true
		case "false", "no", "n", "off":
			*target = false
		default:
			return fmt.Errorf("%q is not true or false", text)
		}
	case *int:
		value, err := strconv.Atoi(text)
		if err != nil || value < 0 {
			return fmt.Errorf("%q is not a whole number of 0 or more", text)
		}
		*target = value
	case *float64:
		value, err := strconv.ParseFloat(text, 64)
		if err != nil || !(value > 0) || math.IsInf(value, 0) {
			return fmt.Errorf("%q is not a number above 0", text)
		}
		*target = value
	default:
		return fmt.Errorf("a %s cannot be read", into.Type())
	}
	return nil
}

// Errorf returns an error about the setting at a path, such as streams[0].target, with any file and line.
func (l *Leg) Errorf(path, format string, args ...any) error {
	err := fmt.Errorf(format, args...)
	for path != "" {
		line, isSet := l.source.lines[path]
		switch {
		case line > 0:
			return fmt.Errorf("%s:%d: %w", l.source.file, line, err)
		case isSet: // by a flag
			return err
		}
		path = path[:max(0, strings.LastIndexAny(path, ".["))]
	}
	if l.source.file != "" {
		return fmt.Errorf("%s: %w", l.source.file, err)
	}
	return err
}
