package lint

import (
	"fmt"
	"maps"
	"reflect"
	"slices"

	"k8s.io/apimachinery/pkg/runtime"
)

// serverDefaults are what the API server fills in, by key, in pod and claim templates.
var serverDefaults = map[string]any{
	"dnsPolicy": "ClusterFirst", "schedulerName": "default-scheduler", "terminationGracePeriodSeconds": int64(30),
	"terminationMessagePath": "/dev/termination-log", "terminationMessagePolicy": "File",
	"timeoutSeconds": int64(1), "periodSeconds": int64(10), "successThreshold": int64(1), "failureThreshold": int64(3),
	"defaultMode": int64(0o644), "apiVersion": "v1", "volumeMode": "Filesystem", "kind": "PersistentVolumeClaim",
	"phase": "Pending", "protocol": "TCP", "scheme": "HTTP",
}

// userMaps hold keys of the user's choosing, which have no defaults.
var userMaps = []string{"labels", "annotations", "matchLabels", "nodeSelector"}

// canonical writes a typed object so that two that the API server would store alike are equal.
func canonical[T any](typed *T) tree {
	converted, err := runtime.DefaultUnstructuredConverter.ToUnstructured(typed)
	if err != nil {
		panic(err) // Kubernetes' own types always convert
	}
	dropDefaults(converted)
	return converted
}

func dropDefaults(node tree) {
	if image := text(node, "image"); image != "" && text(node, "imagePullPolicy") == defaultPullPolicy(image) {
		delete(node, "imagePullPolicy")
	}
	if name := text(node, "serviceAccount"); name != "" && text(node, "serviceAccountName") == "" {
		node["serviceAccountName"] = name
	}
	delete(node, "serviceAccount")
	// Always is the default only of a pod. On an init container it makes a sidecar.
	if _, isPod := node["containers"]; isPod && text(node, "restartPolicy") == "Always" {
		delete(node, "restartPolicy")
	}
	for key, value := range node {
		for _, item := range subtrees(node, key) {
			dropDefaults(item)
		}
		child, isTree := value.(tree)
		if isTree && !slices.Contains(userMaps, key) {
			dropDefaults(child)
		}
		if value == nil || (isTree && len(child) == 0) || reflect.DeepEqual(value, serverDefaults[key]) {
			delete(node, key)
		}
	}
}

func defaultPullPolicy(image string) string {
	if ref := parseImage(image); ref.tag == "latest" || (ref.tag == "" && ref.digest == "") {
		return "Always"
	}
	return "IfNotPresent"
}

// difference returns the path of the first place where two values differ, or "" if they do not.
func difference(old, next any, path string) string {
	oldTree, oldIsTree := old.(tree)
	nextTree, nextIsTree := next.(tree)
	oldList, oldIsList := old.([]any)
	nextList, nextIsList := next.([]any)
	switch {
	case (oldIsTree || old == nil) && (nextIsTree || next == nil):
		for _, key := range keysOfBoth(oldTree, nextTree) {
			if at := difference(oldTree[key], nextTree[key], path+"."+key); at != "" {
				return at
			}
		}
	case (oldIsList || old == nil) && (nextIsList || next == nil) && len(oldList) == len(nextList):
		for i := range oldList {
			if at := difference(oldList[i], nextList[i], fmt.Sprintf("%s[%d]", path, i)); at != "" {
				return at
			}
		}
	case !reflect.DeepEqual(old, next):
		return path
	}
	return ""
}

func keysOfBoth[V any](a, b map[string]V) []string {
	return slices.Compact(slices.Sorted(slices.Values(slices.AppendSeq(slices.Collect(maps.Keys(a)), maps.Keys(b)))))
}
