package patch

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

// Tree is a part of an object, or of Helm's values. Neither has types of its own.
type Tree = map[string]any

// Leaf is a scalar, or a list whose items have no names.
type Leaf struct {
	// Steps are the keys that lead to it. An item of a list is [NAME].
	Steps []string
	Value any
}

// Leaves holds an object's leaves by their paths, such as spec.template.spec.containers[app].image.
type Leaves map[string]Leaf

// LeavesOf leaves out what is null or an empty mapping, since Kubernetes does too.
func LeavesOf(object *unstructured.Unstructured) Leaves {
	leaves := Leaves{}
	leaves.add(nil, object.Object)
	return leaves
}

func (l Leaves) add(steps []string, value any) {
	children, isBranch := Children(value)
	for step, child := range children {
		l.add(append(slices.Clip(steps), step), child)
	}
	if !isBranch && value != nil {
		l[strings.ReplaceAll(strings.Join(steps, "."), ".[", "[")] = Leaf{steps, value}
	}
}

// Children returns the entries of a mapping, or the items of a list in which each has a name of its own.
func Children(value any) (children Tree, isBranch bool) {
	list, isList := value.([]any)
	if !isList {
		children, isBranch = value.(Tree)
		return children, isBranch
	}
	children = Tree{}
	for _, item := range list {
		fields, _ := item.(Tree)
		if name, isNamed := fields["name"].(string); isNamed {
			children["["+name+"]"] = item
		}
	}
	if len(children) < len(list) {
		return nil, false
	}
	return children, true
}

// At follows the steps of a leaf, or the first few. It returns nil if they lead nowhere.
func At(value any, steps []string) any {
	for _, step := range steps {
		children, _ := Children(value)
		value = children[step]
	}
	return value
}

// Differences lists the paths at which two objects differ, in order.
func (l Leaves) Differences(other Leaves) []string {
	both := maps.Clone(l)
	maps.Copy(both, other)
	return slices.DeleteFunc(slices.Sorted(maps.Keys(both)), func(path string) bool {
		return reflect.DeepEqual(l[path].Value, other[path].Value)
	})
}

// String is empty for a leaf that is not there.
func (l Leaf) String() string {
	switch l.Value.(type) {
	case nil:
		return ""
	case []any:
		text, _ := json.Marshal(l.Value) // It came from JSON.
		return string(text)
	}
	return cmp.Or(fmt.Sprint(l.Value), `""`)
}

func (l Leaf) number() int64 {
	number, _ := l.Value.(int64)
	return number
}
