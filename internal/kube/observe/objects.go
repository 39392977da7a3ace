package observe

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/midflight-dev/midflight/results"
)

// clusterCA is the ConfigMap that Kubernetes puts in every namespace and mounts in every pod.
const clusterCA = "kube-root-ca.crt"

type serviceState struct {
	slices   map[string][]discoveryv1.Endpoint
	recorded *results.Endpoints
	spec     *results.Service
}

func (o *Observer) service(namespace, name string) (key string, state *serviceState) {
	o.secrets.AddNames(name)
	key = namespace + "/" + name
	if o.services[key] == nil {
		o.services[key] = &serviceState{slices: map[string][]discoveryv1.Endpoint{}}
	}
	return key, o.services[key]
}

func (o *Observer) onService(raw *corev1.Service, gone bool) {
	if _, ours := raw.Labels[o.ignoreLabel]; ours {
		return
	}
	key, service := o.service(raw.Namespace, raw.Name)
	record := &results.Service{
		Name: key, ClusterIP: raw.Spec.ClusterIP, Selector: raw.Spec.Selector,
		KeepsUnready: raw.Spec.PublishNotReadyAddresses, Gone: gone,
	}
	for _, port := range raw.Spec.Ports {
		record.Ports = append(record.Ports,
			results.ServicePort{Name: port.Name, Port: int(port.Port), Target: port.TargetPort.String()})
	}
	if !same(record, service.spec) {
		service.spec = record
		o.recorder.Event(results.Event{Service: record})
	}
}

// endpointName is the name of the endpoint's pod, or else its address.
func endpointName(endpoint discoveryv1.Endpoint) string {
	switch {
	case endpoint.TargetRef != nil:
		return endpoint.TargetRef.Name
	case len(endpoint.Addresses) > 0:
		return endpoint.Addresses[0]
	}
	return ""
}

func (o *Observer) onSlice(slice *discoveryv1.EndpointSlice, gone bool) {
	name := slice.Labels[discoveryv1.LabelServiceName]
	if _, ours := slice.Labels[o.ignoreLabel]; ours || name == "" {
		return
	}
	key, service := o.service(slice.Namespace, name)
	service.slices[slice.Name] = slice.Endpoints
	if gone {
		delete(service.slices, slice.Name)
	}
	record := &results.Endpoints{Service: key, Ready: []string{}}
	for _, endpoint := range slices.Concat(slices.Collect(maps.Values(service.slices))...) {
		pod := endpointName(endpoint)
		if ptr.Deref(endpoint.Conditions.Ready, true) {
			record.Ready = append(record.Ready, pod)
		} else if ptr.Deref(endpoint.Conditions.Serving, false) {
			record.Draining = append(record.Draining, pod)
		}
	}
	// A pod of a dual-stack Service is in two slices.
	slices.Sort(record.Ready)
	slices.Sort(record.Draining)
	record.Ready, record.Draining = slices.Compact(record.Ready), slices.Compact(record.Draining)
	if !same(record, service.recorded) {
		service.recorded = record
		o.recorder.Event(results.Event{Endpoints: record})
	}
}

func (o *Observer) onSecret(secret *corev1.Secret, gone bool) {
	for key, value := range secret.Data {
		// A token Secret also holds its namespace's name, which messages need.
		if secret.Type != corev1.SecretTypeServiceAccountToken || key != corev1.ServiceAccountNamespaceKey {
			o.secrets.AddContent(string(value))
		}
	}
	o.onConfig("Secret", secret.ObjectMeta, secret.Data, gone)
}

func (o *Observer) onConfigMap(config *corev1.ConfigMap, gone bool) {
	if config.Name == clusterCA {
		return
	}
	data := map[string][]byte{}
	maps.Copy(data, config.BinaryData)
	for key, value := range config.Data {
		data[key] = []byte(value)
	}
	o.onConfig("ConfigMap", config.ObjectMeta, data, gone)
}

func (o *Observer) onConfig(kind string, meta metav1.ObjectMeta, data map[string][]byte, gone bool) {
	o.secrets.AddNames(meta.Name)
	record := &results.Config{
		Namespace: meta.Namespace, Name: kind + "/" + meta.Name, Hashes: map[string]string{}, Gone: gone,
	}
	for key, value := range data {
		hash := hmac.New(sha256.New, []byte(o.hashKey))
		hash.Write(value)
		record.Hashes[key] = hex.EncodeToString(hash.Sum(nil)[:8])
	}
	if key := record.Namespace + "/" + record.Name; !same(record, o.configs[key]) {
		o.configs[key] = record
		o.recorder.Event(results.Event{Config: record})
	}
}

type warning struct {
	results.Warning
	uid   string // of its object
	count int32
}

func (o *Observer) onWarning(event *corev1.Event, gone bool) {
	if gone {
		return
	}
	o.secrets.AddNames(event.InvolvedObject.Name)
	latest := warning{uid: string(event.InvolvedObject.UID), count: event.Count, Warning: results.Warning{
		Namespace: event.Namespace, Object: event.InvolvedObject.Kind + "/" + event.InvolvedObject.Name,
		Reason: event.Reason, Message: event.Message,
	}}
	key := latest.Namespace + "/" + latest.Object
	// Kubernetes repeats a warning for as long as it holds. Once is enough.
	if before := o.warnings[key]; before.Warning != latest.Warning || before.uid != latest.uid {
		o.recorder.Event(results.Event{Warning: &latest.Warning})
	}
	o.warnings[key] = latest
}

// warningOn leaves out one about an earlier pod of the same name.
func (o *Observer) warningOn(pod *podState) warning {
	if latest := o.warnings[pod.Namespace+"/Pod/"+pod.Name]; latest.uid == pod.UID {
		return latest
	}
	return warning{}
}
