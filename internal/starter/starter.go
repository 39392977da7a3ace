// Package starter writes a first scenario from what a chart renders.
package starter

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/intstr"
)

// Chart is what a scenario is written from. Its paths are as the scenario is to hold them.
type Chart struct {
	From, To    string
	ValuesFiles []string
	AppVersion  string
	// Objects have no namespace if they are in the release's.
	Objects []*unstructured.Unstructured
}

// stream is one port of a Service.
type stream struct {
	name, target string
	probe        *corev1.HTTPGetAction
	// likely is true if it is known, or named, to speak HTTP.
	likely, grpc bool
	// tcp is true if only a connection is to be made.
	tcp bool
	why string
}

const (
	releasesPart = `# The candidate, and the release that people have now: a chart, or N-1 of a repository or a folder
# of charts, such as https://charts.example.com/shop@N-1.
to: %s
from: %s
`
	imagesPart = `
# The cluster pulls these itself. List one that is only in your engine, and it is loaded.
# images:
`
	streamsPart = `
# Aim these at routes that your users call. A probe's path may do too little, or fail on purpose while a pod drains.
streams:
`
	budgetPart = `
# What each stream may lose, as a count or a ratio such as 0.1%.
budget: {transport: 0, platform: 0, unattributed: 0}

# Before a release, also watch for 15 minutes and compare latency:
# profile: release-candidate
`
)

// Scenario returns commented YAML that loads as it is.
func Scenario(chart Chart) (string, error) {
	streams := streamsOf(chart)
	if len(streams) == 0 {
		return "", errNoService
	}
	if !slices.ContainsFunc(streams, func(s stream) bool { return s.likely }) {
		streams[0].likely = true
	}
	var out strings.Builder
	fmt.Fprintf(&out, releasesPart, quote(chart.To), quote(chart.From))
	if len(chart.ValuesFiles) > 0 {
		fmt.Fprintf(&out, "valuesFiles: %s\n", quote(chart.ValuesFiles))
	}
	out.WriteString(imagesPart)
	for _, image := range Images(chart.Objects) {
		fmt.Fprintf(&out, "#   - %s\n", quote(forAnyRelease(image, chart.AppVersion)))
	}
	out.WriteString(streamsPart)
	for _, s := range streams {
		s.write(&out)
	}
	out.WriteString(budgetPart)
	return out.String(), nil
}

// Streams returns the streams: of a scenario that needs no checking by a person, and says why it chose each target.
// Where no port is known to speak HTTP, it only connects.
func Streams(objects []*unstructured.Unstructured, note func(string)) (string, error) {
	all := streamsOf(Chart{Objects: objects})
	if len(all) == 0 {
		return "", errNoService
	}
	chosen := slices.DeleteFunc(slices.Clone(all), func(s stream) bool { return !s.likely })
	if len(chosen) == 0 {
		name := all[0].name
		chosen = []stream{{name: name, target: name, tcp: true,
			why: "No port is known to speak HTTP, so it is only dialled."}}
	}
	var out strings.Builder
	out.WriteString("streams:\n")
	for _, s := range chosen {
		s.write(&out)
		target, _, _ := strings.Cut(s.target, "?")
		note("target: " + target + ". " + s.why)
	}
	return out.String(), nil
}

var errNoService = errors.New("with these values the chart renders no Service that selects its own pods over TCP")

// forAnyRelease writes a tag that is the appVersion as a variable, so that the old release's image is loaded too.
func forAnyRelease(image, appVersion string) string {
	name, follows := strings.CutSuffix(image, appVersion)
	if follows && appVersion != "" && strings.HasSuffix(strings.TrimSuffix(name, "v"), ":") {
		return name + "${{ appVersion }}"
	}
	return image
}

// quote keeps a chart's text on one line and inside its quotes.
func quote[T string | []string](value T) string {
	text, _ := json.Marshal(value) // Text always encodes.
	return strings.ReplaceAll(string(text), "\u0085", `\u0085`)
}

func (s stream) write(out *strings.Builder) {
	more, margin := "", "  "
	if s.probe != nil && s.probe.Scheme == corev1.URISchemeHTTPS {
		more += ", tls: {insecure: true}"
	}
	if s.grpc {
		more += ", protocol: grpc"
	}
	if s.tcp {
		fmt.Fprintf(out, "  - {name: %s, target: %[1]s, protocol: tcp}\n", quote(s.name))
		return
	}
	if s.probe != nil && len(s.probe.HTTPHeaders) > 0 {
		s.why += " Its probe also sends headers, which you may need here."
	}
	if !s.likely {
		margin = "  # "
	}
	fmt.Fprintf(out, "  # %s\n", s.why)
	fmt.Fprintf(out, "%s- {name: %s, target: %s%s}\n", margin, quote(s.name+"/keep-alive"), quote(s.target), more)
	fmt.Fprintf(out, "%s- {name: %s, target: %s%s, fresh: true}\n", margin, quote(s.name+"/fresh"), quote(s.target), more)
}

func convert[T any](fields map[string]any) (typed T, ok bool) {
	ok = fields != nil && runtime.DefaultUnstructuredConverter.FromUnstructured(fields, &typed) == nil
	return typed, ok
}

// templateOf leaves out hooks, and pods that are meant to end.
func templateOf(object *unstructured.Unstructured) (corev1.PodTemplateSpec, bool) {
	template, _, _ := unstructured.NestedMap(object.Object, "spec", "template")
	if _, isHook := object.GetAnnotations()["helm.sh/hook"]; isHook || object.GetKind() == "Job" {
		template = nil
	}
	return convert[corev1.PodTemplateSpec](template)
}

// Images lists those of the objects' pod templates.
func Images(objects []*unstructured.Unstructured) (images []string) {
	for _, object := range objects {
		fields, _, _ := unstructured.NestedMap(object.Object, "spec", "template")
		template, _ := convert[corev1.PodTemplateSpec](fields)
		for _, container := range slices.Concat(template.Spec.InitContainers, template.Spec.Containers) {
			images = append(images, container.Image)
		}
	}
	return slices.Compact(slices.Sorted(slices.Values(images)))
}

var (
	webPort = regexp.MustCompile(`^(http|web)(-|$)`)
	// These are called by the cluster, and not by users.
	backOffice = regexp.MustCompile(`metrics|webhook|admission`)
)

func streamsOf(chart Chart) (streams []stream) {
	workloads, routes := workloadsOf(chart.Objects), routesOf(chart.Objects)
	for _, object := range chart.Objects {
		service, ok := convert[corev1.Service](object.Object)
		if !ok || service.Kind != "Service" || service.APIVersion != "v1" || len(service.Spec.Selector) == 0 {
			continue
		}
		containers, host := workloads.behind(service), service.Name
		if service.Namespace != "" {
			host += "." + service.Namespace
		}
		for _, port := range service.Spec.Ports {
			if len(containers) == 0 || cmp.Or(port.Protocol, corev1.ProtocolTCP) != corev1.ProtocolTCP {
				continue
			}
			s := newStream(host, port, probeOf(containers, port))
			s.likely = s.likely && !backOffice.MatchString(service.Name+port.Name)
			routes.apply(&s, service, port)
			streams = append(streams, s)
		}
	}
	return streams
}

func newStream(host string, port corev1.ServicePort, probe *corev1.HTTPGetAction) stream {
	s := stream{name: fmt.Sprintf("%s:%d", host, port.Port), probe: probe}
	s.likely = probe != nil || webPort.MatchString(port.Name) || port.Port == 80
	switch {
	case probe != nil:
		s.target, s.why = s.name+"/"+strings.TrimPrefix(probe.Path, "/"), "From its pods' probe."
	case strings.HasPrefix(port.Name, "grpc"):
		s.target, s.why, s.grpc = s.name+"/grpc.health.v1.Health/Check", "A guess, from the port's name.", true
	default:
		s.target, s.why = s.name+"/", "No HTTP probe uses this port."
	}
	return s
}

func portNumber(container corev1.Container, port intstr.IntOrString) int32 {
	for _, declared := range container.Ports {
		if port.Type == intstr.String && declared.Name == port.StrVal {
			return declared.ContainerPort
		}
	}
	return int32(port.IntValue())
}

// probeOf prefers liveness, since a pod that is draining may rightly fail its readiness probe.
func probeOf(containers []corev1.Container, port corev1.ServicePort) *corev1.HTTPGetAction {
	for _, container := range containers {
		served := portNumber(container, port.TargetPort)
		if port.TargetPort == (intstr.IntOrString{}) {
			served = port.Port
		}
		for _, probe := range []*corev1.Probe{container.LivenessProbe, container.StartupProbe, container.ReadinessProbe} {
			if probe != nil && probe.HTTPGet != nil && portNumber(container, probe.HTTPGet.Port) == served {
				return probe.HTTPGet
			}
		}
	}
	return nil
}
