package results

import (
	"encoding/json"
	"reflect"
	"slices"
	"strings"
	"testing"
)

type maskEverything struct{}

func (maskEverything) Text(string) string    { return "masked" }
func (maskEverything) Excerpt(string) string { return "masked" }

// namesAndKinds are the fields that hold no free text. A new text field must be masked, or be added here.
var namesAndKinds = strings.Fields(`
	Access.Address Access.Service Access.Via Agent.Image Agent.Node Agent.Pod
	Cluster.Kubernetes Cluster.Name Cluster.Namespace Cluster.NodeImage Config.Name Config.Namespace
	Container.Image Container.ImageID Container.Name Container.Waiting Endpoints.Draining Endpoints.Ready Endpoints.Service
	Exit.ContainerID Exit.Reason Fault.Node Fault.Pods Fault.State Fault.Victim
	Finding.Check Finding.Object Finding.Severity Finding.Source Gap.Watch Hook.Events Hook.Kind Hook.Name Hook.Outcome
	Link.From Link.To Memory.Container Memory.Pod Phase.Name
	Pod.IP Pod.Mounts Pod.Name Pod.Namespace Pod.Node Pod.Owner Pod.Reads Pod.Revision Pod.UID Pressure.Source
	Rendered.HelmRelease Rendered.Workloads Workload.HelmRelease
	Finding.Origin Service.ClusterIP Service.Name ServicePort.Name ServicePort.Target
	Skew.Mixed Skew.Old Step.Kind Warning.Namespace Warning.Object Warning.Reason
	Workload.Images Workload.Name Workload.Namespace Workload.Strategy Workload.UID`)

// fillWithFieldNames gives every text in a record the name of its own field.
func fillWithFieldNames(value reflect.Value, name string) (names []string) {
	switch value.Kind() {
	case reflect.String:
		value.SetString("<" + name + ">")
		return []string{name}
	case reflect.Pointer:
		value.Set(reflect.New(value.Type().Elem()))
		return fillWithFieldNames(value.Elem(), name)
	case reflect.Slice:
		value.Set(reflect.MakeSlice(value.Type(), 1, 1))
		return fillWithFieldNames(value.Index(0), name)
	case reflect.Struct:
		for field, child := range value.Fields() {
			names = append(names, fillWithFieldNames(child, value.Type().Name()+"."+field.Name)...)
		}
	}
	return names
}

func TestEveryFreeTextOfAnEventIsMaskedAndNoNameIs(t *testing.T) {
	var event Event
	names := fillWithFieldNames(reflect.ValueOf(&event).Elem(), "")
	text := func(e Event) string {
		encoded, err := json.Marshal(e)
		if err != nil {
			t.Fatal(err)
		}
		return strings.NewReplacer(`\u003c`, "<", `\u003e`, ">").Replace(string(encoded))
	}
	before := text(event)
	masked := text(event.masked(maskEverything{}))
	for _, name := range names {
		if kept := strings.Contains(masked, "<"+name+">"); kept != slices.Contains(namesAndKinds, name) {
			t.Errorf("%s is kept: %t", name, kept)
		}
	}
	if text(event) != before {
		t.Error("masking changed the caller's event")
	}
}
