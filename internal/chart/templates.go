package chart

import (
	"fmt"
	"maps"
	"path/filepath"
	"strings"

	"helm.sh/helm/v3/pkg/chartutil"
	"helm.sh/helm/v3/pkg/engine"
	"helm.sh/helm/v3/pkg/releaseutil"
	"helm.sh/helm/v4/pkg/chart/common"
	"helm.sh/helm/v4/pkg/chart/common/util"
	"helm.sh/helm/v4/pkg/chart/loader/archive"
	chart4 "helm.sh/helm/v4/pkg/chart/v2"
	loader4 "helm.sh/helm/v4/pkg/chart/v2/loader"
	chartutil4 "helm.sh/helm/v4/pkg/chart/v2/util"
	engine4 "helm.sh/helm/v4/pkg/engine"

	"github.com/midflight-dev/midflight/internal/helmvalues"
)

// rendering is one run of a chart's templates.
type rendering struct {
	Preview
	capabilities *chartutil.Capabilities
	// cluster answers lookup.
	cluster   engine.ClientProvider
	quickKeys bool
}

// output is the text that a chart comes to.
type output struct {
	// files are the templates' results, by their paths.
	files map[string]string
	crds  []releaseutil.Manifest
}

// runTemplates renders the chart with the engine of its Helm. The two differ in their functions, and in how they read
// and merge values.
func (c *Chart) runTemplates(r rendering) (output, error) {
	r.capabilities, r.Values = withAPIs(r.capabilities, r.assumed), helmvalues.Merge(r.Values)
	run := c.runTemplates3
	if c.helm.Major == 4 {
		run = c.runTemplates4
	}
	out, err := run(r)
	maps.DeleteFunc(out.files, func(path, _ string) bool { return strings.HasSuffix(path, "NOTES.txt") })
	return out, err
}

func (r rendering) checkKubeVersion(want string) error {
	if have := r.capabilities.KubeVersion.Version; want != "" && !chartutil.IsCompatibleRange(want, have) {
		return fmt.Errorf("the chart requires Kubernetes %s, not %s", want, have)
	}
	return nil
}

func (r rendering) release() chartutil.ReleaseOptions {
	if r.Install {
		return chartutil.ReleaseOptions{Name: r.Name, Namespace: r.Namespace, Revision: 1, IsInstall: true}
	}
	return chartutil.ReleaseOptions{Name: r.Name, Namespace: r.Namespace, Revision: 2, IsUpgrade: true}
}

func (out *output) addCRDs(path string, text []byte) {
	out.crds = append(out.crds, releaseutil.Manifest{Name: filepath.ToSlash(path), Content: string(text)})
}

func (c *Chart) runTemplates3(r rendering) (out output, _ error) {
	loaded, err := c.Load()
	if err != nil {
		return out, err
	}
	if err := r.checkKubeVersion(loaded.Metadata.KubeVersion); err != nil {
		return out, err
	}
	if r.Defaults != nil {
		loaded.Values = helmvalues.Merge(r.Defaults)
	}
	if err := chartutil.ProcessDependenciesWithMerge(loaded, r.Values); err != nil {
		return out, err
	}
	scope, err := chartutil.ToRenderValuesWithSchemaValidation(loaded, r.Values, r.release(), r.capabilities, true)
	if err == nil && !r.SkipSchema {
		err = checkSchema(loaded, scope["Values"].(chartutil.Values))
	}
	if err != nil {
		return out, err
	}
	if r.quickKeys {
		useQuickKeys(loaded)
	}
	for _, crd := range loaded.CRDObjects() {
		out.addCRDs(crd.Filename, crd.File.Data)
	}
	out.files, err = engine.RenderWithClientProvider(loaded, scope, r.cluster)
	return out, err
}

// Load4 is Load for Helm 4.
func (c *Chart) Load4() (*chart4.Chart, error) {
	files := make([]*archive.BufferedFile, len(c.files))
	for i, file := range c.files {
		files[i] = &archive.BufferedFile{Name: file.Name, Data: file.Data}
	}
	return loader4.LoadFiles(files)
}

func (c *Chart) runTemplates4(r rendering) (out output, _ error) {
	loaded, err := c.Load4()
	if err != nil {
		return out, err
	}
	if err := r.checkKubeVersion(loaded.Metadata.KubeVersion); err != nil {
		return out, err
	}
	if r.Defaults != nil {
		loaded.Values = helmvalues.Merge(r.Defaults)
	}
	if err := chartutil4.ProcessDependencies(loaded, r.Values); err != nil {
		return out, err
	}
	capabilities, kube := common.DefaultCapabilities.Copy(), r.capabilities.KubeVersion
	capabilities.APIVersions = common.VersionSet(r.capabilities.APIVersions)
	capabilities.KubeVersion = common.KubeVersion{Version: kube.Version, Major: kube.Major, Minor: kube.Minor}
	release := common.ReleaseOptions(r.release())
	scope, err := util.ToRenderValuesWithSchemaValidation(loaded, r.Values, release, capabilities, true)
	if err == nil && !r.SkipSchema {
		err = checkSchema4(loaded, scope["Values"].(common.Values))
	}
	if err != nil {
		return out, err
	}
	if r.quickKeys {
		useQuickKeys4(loaded)
	}
	for _, crd := range loaded.CRDObjects() {
		out.addCRDs(crd.Filename, crd.File.Data)
	}
	out.files, err = engine4.RenderWithClientProvider(loaded, scope, r.cluster)
	return out, err
}
