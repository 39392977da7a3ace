package chart

import (
	"fmt"
	"maps"
	"reflect"
	"regexp"
	"slices"
	"sort"
	"strconv"
	"strings"
	"sync"

	"helm.sh/helm/v3/pkg/chartutil"
	"helm.sh/helm/v3/pkg/releaseutil"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/version"
	"k8s.io/client-go/kubernetes/scheme"
	baseversion "k8s.io/component-base/version"

	"github.com/midflight-dev/midflight/internal/helmvalues"
	"github.com/midflight-dev/midflight/internal/kube/apply"
)

// Object is a rendered object. Its namespace is empty unless its template sets one.
type Object struct {
	*unstructured.Unstructured
	// Source is the path in the chart of the file that made it, such as templates/service.yaml.
	Source string
}

// Render renders the chart with no cluster: crds/ first, then the manifests in install order,
// then the hooks. An empty kubeVersion means the newest that client-go knows.
func (c *Chart) Render(name, namespace, kubeVersion string, values helmvalues.Values, upgrade bool) ([]Object, error) {
	p := Preview{Name: name, Namespace: namespace, KubeVersion: kubeVersion, Values: values, Install: !upgrade}
	return c.withRequiredAPIs(p, c.render)
}

func (c *Chart) render(p Preview) ([]Object, error) {
	if err := CheckReleaseName(p.Name); err != nil {
		return nil, err
	}
	capabilities, err := capabilitiesOf(p.KubeVersion)
	if err != nil {
		return nil, err
	}
	out, err := c.runTemplates(rendering{Preview: p, capabilities: capabilities, cluster: lookup{}})
	if err != nil {
		return nil, err
	}
	return c.withCRDs(out)
}

// withCRDs returns crds/, and then the rest in install order.
func (c *Chart) withCRDs(out output) ([]Object, error) {
	crds, err := c.parse(out.crds)
	if err != nil {
		return nil, err
	}
	objects, err := c.inInstallOrder(out.files)
	if err != nil {
		return nil, err
	}
	return append(crds, objects...), nil
}

func (c *Chart) parse(documents []releaseutil.Manifest) ([]Object, error) {
	objects := []Object{}
	for _, document := range documents {
		source := strings.TrimPrefix(document.Name, c.Info.Name+"/")
		parsed, err := c.parseOnce(source, document.Content)
		if err != nil {
			return nil, err
		}
		for _, object := range parsed {
			objects = append(objects, Object{object.DeepCopy(), source})
		}
	}
	return objects, nil
}

// parseOnce splits a file into documents as Helm does, which is more lenient than YAML.
func (c *Chart) parseOnce(source, content string) (objects []*unstructured.Unstructured, _ error) {
	if known, isKnown := c.parsed.Load(content); isKnown {
		return known.([]*unstructured.Unstructured), nil
	}
	parts := releaseutil.SplitManifests(content)
	order := slices.Collect(maps.Keys(parts))
	sort.Sort(releaseutil.BySplitManifestsOrder(order))
	for _, key := range order {
		found, err := apply.ParseManifests(source, []byte(parts[key]))
		if err != nil {
			return nil, err
		}
		objects = append(objects, found...)
	}
	c.parsed.Store(content, objects)
	return objects, nil
}

// betaLifecycle is implemented by Kubernetes' pre-release API types.
type betaLifecycle interface {
	APILifecycleIntroduced() (major, minor int)
	APILifecycleRemoved() (major, minor int)
}

// capabilitiesOf approximates a stock cluster. Helm's own default lists removed APIs and no
// kinds, which sends a chart's Capabilities tests down branches that no cluster would.
func capabilitiesOf(kubeVersion string) (*chartutil.Capabilities, error) {
	if kubeVersion == "" {
		kubeVersion = baseversion.DefaultKubeBinaryVersion
	}
	cluster, err := version.ParseGeneric(kubeVersion)
	if err != nil {
		return nil, fmt.Errorf("bad Kubernetes version: %w", err)
	}
	capabilities := chartutil.DefaultCapabilities.Copy()
	capabilities.APIVersions = servedAPIs(cluster)
	capabilities.KubeVersion = chartutil.KubeVersion{
		Version: fmt.Sprintf("v%d.%d.%d", cluster.Major(), cluster.Minor(), cluster.Patch()),
		Major:   strconv.Itoa(int(cluster.Major())),
		Minor:   strconv.Itoa(int(cluster.Minor())),
	}
	return capabilities, nil
}

// apisByMinor remembers servedAPIs, whose walk over every known type takes longer than a small chart's render.
var apisByMinor sync.Map

func servedAPIs(cluster *version.Version) []string {
	minor := [2]uint{cluster.Major(), cluster.Minor()}
	if known, isKnown := apisByMinor.Load(minor); isKnown {
		return known.([]string)
	}
	reached := func(major, minor int) bool { return cluster.AtLeast(version.MajorMinor(uint(major), uint(minor))) }
	served := map[string]bool{}
	for kind, goType := range scheme.Scheme.AllKnownTypes() {
		object := reflect.New(goType).Interface()
		if _, isResource := object.(metav1.Object); !isResource || strings.Contains(kind.Version, "alpha") {
			continue
		}
		if strings.Contains(kind.Version, "beta") {
			life, ok := object.(betaLifecycle)
			if !ok || !reached(life.APILifecycleIntroduced()) || reached(life.APILifecycleRemoved()) {
				continue
			}
		}
		served[kind.GroupVersion().String()] = true
		served[kind.GroupVersion().String()+"/"+kind.Kind] = true
	}
	apis := slices.Sorted(maps.Keys(served))
	apisByMinor.Store(minor, apis)
	return apis
}

var crdsFolder = regexp.MustCompile(`^(charts/[^/]+/)*crds/`)

// InCRDsFolder reports whether the object is one that Helm creates only if it is missing, and never changes.
func (o Object) InCRDsFolder() bool { return crdsFolder.MatchString(o.Source) }
