package lint

import (
	"cmp"
	"encoding/json"
	"maps"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	utiljson "k8s.io/apimachinery/pkg/util/json"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/version"
	"k8s.io/client-go/kubernetes/scheme"
	baseversion "k8s.io/component-base/version"
	"k8s.io/utils/ptr"
)

// longestName gives the limit on an object's name where that is below the usual 253, and otherwise 0.
func longestName(o *object) int {
	switch {
	case o.is("Service"):
		return 63
	case o.is("CronJob"):
		return 52
	case o.is("Job") && field(o.Object, "spec", "manualSelector") != true:
		return 63 // The name becomes a label of its pods.
	}
	return 0
}

// sentOnUpgrade reports whether the API server sees the object during this upgrade.
func (o *object) sentOnUpgrade() bool {
	return o.origin == managed || o.origin == outside || o.runsOnUpgrade()
}

func (c *comparison) checkValidity() {
	for _, o := range c.next.objects {
		// A CRD is large, and its schema is compared field by field.
		if o.sentOnUpgrade() && !o.is(crdKind) {
			c.checkObject(o)
		}
	}
	for _, w := range c.next.workloads {
		if w.sentOnUpgrade() {
			c.checkInitContainers(w)
		}
	}
	for _, w := range c.next.longRunning() {
		if w.sentOnUpgrade() {
			c.checkWorkloadSpec(w)
		}
	}
}

func (c *comparison) checkObject(o *object) {
	if typed, err := scheme.Scheme.New(o.GroupVersionKind()); err == nil {
		encoded, _ := json.Marshal(o.Object) // It was decoded from JSON.
		if err := utiljson.Unmarshal(encoded, typed); err != nil {
			c.find(invalidObject, fails, o.at(""),
				"Correct the template. A number or a boolean that stands for a string needs quotes.",
				"The API server cannot decode it: %v.", err)
		}
	}
	if most := longestName(o); most > 0 && len(o.id.name) > most {
		c.find(invalidObject, fails, o.at("metadata.name"), "Truncate the name before its suffix is added.",
			"The name has %d characters, and the API server allows %d.", len(o.id.name), most)
	}
	c.checkLabels(o, "metadata.labels")
	if o.id.group == "" {
		c.checkLabels(o, "spec.template.metadata.labels")
	}
}

func (c *comparison) checkLabels(o *object, path string) {
	all := subtree(o.Object, strings.Split(path, ".")...)
	for _, key := range slices.Sorted(maps.Keys(all)) {
		if len(validation.IsValidLabelValue(text(all, key))) > 0 {
			c.find(invalidObject, fails, o.at(path+"."+key), `Cut it to 63 characters, and replace any "+".`,
				"The API server refuses this label: it takes up to 63 letters, digits, dashes, underscores and dots, "+
					"with a letter or digit at each end.")
		}
	}
}

func (c *comparison) checkWorkloadSpec(w *workload) {
	selector, err := metav1.LabelSelectorAsSelector(w.Selector)
	if err == nil && w.Selector != nil && !selector.Matches(labels.Set(w.Template.Labels)) {
		c.find(invalidObject, fails, w.at("spec.selector"), "Put the selector's labels on the pod template.",
			"The selector does not match the pod template's labels, so the API server would refuse it.")
	}
	deadline := ptr.Deref(w.ProgressDeadlineSeconds, 600)
	if w.is("Deployment") && w.MinReadySeconds >= deadline {
		c.find(invalidObject, fails, w.at("spec.minReadySeconds"), "Raise progressDeadlineSeconds above it.",
			"It is %d, and the API server requires it to be below progressDeadlineSeconds, which is %d.", w.MinReadySeconds,
			deadline)
	}
}

func (c *comparison) checkInitContainers(w *workload) {
	for _, each := range w.pod().InitContainers {
		hasProbe := cmp.Or(each.ReadinessProbe, each.LivenessProbe, each.StartupProbe) != nil
		if !isSidecar(each) && (hasProbe || each.Lifecycle != nil) {
			c.find(invalidObject, fails, w.inContainer(each.Name, "restartPolicy"),
				"Make it a sidecar with restartPolicy: Always, or take its probes and lifecycle hooks away.",
				"The API server refuses probes and lifecycle hooks on an init container that is not a sidecar.")
		}
	}
}

// forgottenAPIs are the minors of Kubernetes 1 that removed APIs of which client-go may have no type.
var forgottenAPIs = map[string]int{
	"extensions/v1beta1 PodSecurityPolicy": 16, "policy/v1beta1 PodSecurityPolicy": 25,
	"apiextensions.k8s.io/v1beta1 CustomResourceDefinition": 22, "apiregistration.k8s.io/v1beta1 APIService": 22,
	"autoscaling/v2beta1 HorizontalPodAutoscaler": 25, "autoscaling/v2beta2 HorizontalPodAutoscaler": 26,
}

func removedIn(o *object) *version.Version {
	if minor, known := forgottenAPIs[o.GetAPIVersion()+" "+o.GetKind()]; known {
		return version.MajorMinor(1, uint(minor))
	}
	typed, _ := scheme.Scheme.New(o.GroupVersionKind()) // It is nil for a custom resource.
	if life, ends := typed.(interface{ APILifecycleRemoved() (int, int) }); ends {
		major, minor := life.APILifecycleRemoved()
		return version.MajorMinor(uint(major), uint(minor))
	}
	return nil
}

func (c *comparison) checkAPIs() {
	target, err := version.ParseGeneric(cmp.Or(c.Kubernetes, baseversion.DefaultKubeBinaryVersion))
	if err != nil {
		return // The render has refused it.
	}
	for _, o := range c.next.objects {
		if gone := removedIn(o); gone != nil && target.AtLeast(gone) {
			c.find(apiRemoved, fails, o.at("apiVersion"),
				"Move to the API that replaced it, or name an older cluster with --kubernetes.",
				"Kubernetes %s removed %s of %s, and the target is %s.", gone, o.GetAPIVersion(), o.GetKind(), target)
		}
	}
	for _, o := range c.old.objects {
		next := c.next.byID[o.id]
		leavesAPI := next == nil || next.GetAPIVersion() != o.GetAPIVersion()
		if gone := removedIn(o); gone != nil && target.AtLeast(gone) && o.origin == managed && leavesAPI {
			c.find(apiRemoved, warns, o.at("apiVersion"), "Upgrade the release before the cluster.",
				"The old release uses %s, which Kubernetes %s removed. "+
					"Helm cannot upgrade a release whose manifest it can no longer read.", o.GetAPIVersion(), gone)
		}
	}
}

// collisions are pairs of objects that Helm would create under one name.
func (m *manifests) collisions() (pairs [][2]*object) {
	for _, o := range m.objects {
		first := m.byID[o.id]
		sameGroup := first.GroupVersionKind().Group == o.GroupVersionKind().Group
		if o.origin == managed && first != o && o.id.name != "" && sameGroup {
			pairs = append(pairs, [2]*object{first, o})
		}
	}
	return pairs
}

const truncateFirst = "Truncate the shared prefix before the suffix is added, and not after."

func (c *comparison) checkCollisions() {
	for _, pair := range c.next.collisions() {
		c.find(nameCollision, fails, pair[0].at("metadata.name"), truncateFirst,
			"It is rendered twice, by %s and %s. Helm fails to create the second, or lets it overwrite the first.",
			pair[0].source, pair[1].source)
	}
	if len(c.next.collisions()) > 0 || !c.To.Chart.Mentions("Release") {
		return
	}
	const longestReleaseName = 53
	long := c.preview(c.old)
	long.Name += strings.Repeat("x", max(0, longestReleaseName-len(c.Name)))
	rendered, _ := c.To.Chart.Preview(long) // A chart may refuse a long name, and then nothing collides.
	if pairs := newObjects(c.Namespace, rendered, nil).collisions(); len(pairs) > 0 {
		c.find(nameCollision, notes, c.chartAt(""), truncateFirst,
			"With a release name of %d characters, names would collide once truncated, such as those of the %s in %s and %s.",
			longestReleaseName, pairs[0][0].id.kind, pairs[0][0].source, pairs[0][1].source)
	}
}
