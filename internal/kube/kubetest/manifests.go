package kubetest

import "fmt"

// WidgetCRD defines the one custom kind that the server serves.
const WidgetCRD = "apiVersion: apiextensions.k8s.io/v1\nkind: CustomResourceDefinition\n" +
	"metadata: {name: widgets.example.test}\n" +
	"spec: {group: example.test, names: {kind: Widget, plural: widgets},\n" +
	"  versions: [{name: v1, served: true, storage: true}]}\n" +
	"status: {conditions: [{type: Established, status: 'True'}]}\n"

// Widget is an object of that kind.
const Widget = "apiVersion: example.test/v1\nkind: Widget\nmetadata: {name: w}\n"

// ConfigMap returns an empty one. More metadata may follow the name, after a comma.
func ConfigMap(name string) string {
	return "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: " + name + "}\n"
}

// HookJob returns a Job that is a hook for the events.
func HookJob(name, events string) string {
	return fmt.Sprintf("apiVersion: batch/v1\nkind: Job\nmetadata: {name: %s, annotations: {helm.sh/hook: '%s'}}\n",
		name, events)
}
