package scenarios

import (
	"cmp"
	"slices"
	"strings"
)

// Helm is how the install and the upgrade are performed. A plain string stands for its Version.
type Helm struct {
	// Version is 3 or 4 for a Helm that midflight holds, or else the user's own program. Loading fills it in.
	Version string `yaml:"version"`
	// InstallWith is the major version that installs the old release, if that is another.
	InstallWith string `yaml:"installWith"`
	Reuse       string `yaml:"reuse"`

	// These mean what Helm's flags of the same names do.
	Wait             bool     `yaml:"wait"`
	Atomic           bool     `yaml:"atomic"`
	TakeOwnership    bool     `yaml:"takeOwnership"`
	SkipCRDs         bool     `yaml:"skipCRDs"`
	NoHooks          bool     `yaml:"noHooks"`
	ForceConflicts   bool     `yaml:"forceConflicts"`
	DependencyUpdate bool     `yaml:"dependencyUpdate"`
	ServerSide       string   `yaml:"serverSide"`
	PostRenderer     string   `yaml:"postRenderer"`
	PostRendererArgs []string `yaml:"postRendererArgs"`

	binaryVersion string
	choice        string
}

func (Helm) shortField() string { return "version" }

var helmMajors = []string{"3", "4"}

// majorOf takes 3, 4 or a whole version of either.
func majorOf(version string) int {
	if strings.HasPrefix(version, "4") {
		return 4
	}
	return 3
}

// Major is 3 or 4: the Helm that upgrades and rolls back.
func (h Helm) Major() int { return majorOf(cmp.Or(h.binaryVersion, h.Version)) }

// InstallMajor is 3 or 4: the Helm that installs the old release.
func (h Helm) InstallMajor() int { return majorOf(cmp.Or(h.InstallWith, h.binaryVersion, h.Version)) }

// Binary is the absolute path of the user's own Helm, or empty.
func (h Helm) Binary() string {
	if h.binaryVersion == "" {
		return ""
	}
	return h.Version
}

// BinaryVersion is what the user's own Helm says that it is, such as 4.2.0.
func (h Helm) BinaryVersion() string { return h.binaryVersion }

// Choice says which Helm was taken and why, if the user named none.
func (h Helm) Choice() string { return h.choice }

// AppliesOnServer reports whether an upgrade is made by server-side apply. Helm 4 keeps a release's method by default.
func (h Helm) AppliesOnServer() bool {
	return h.Major() == 4 && (h.ServerSide == "true" || (h.ServerSide != "false" && h.InstallMajor() == 4))
}

// applyTo lays flags over the leg's settings, and writes them into its YAML. It then settles which Helm is meant,
// which must be known before a values file is read.
func (h Helm) applyTo(leg *Leg, cwd string) error {
	own := &leg.Helm
	own.Version, own.PostRenderer = programAt(leg.dir, own.Version), programAt(leg.dir, own.PostRenderer)
	setHelmProgram(leg, "version", &own.Version, cwd, h.Version)
	setHelmProgram(leg, "postRenderer", &own.PostRenderer, cwd, h.PostRenderer)
	setHelm(leg, "installWith", &own.InstallWith, h.InstallWith)
	setHelm(leg, "wait", &own.Wait, h.Wait)
	setHelm(leg, "atomic", &own.Atomic, h.Atomic)
	setHelm(leg, "takeOwnership", &own.TakeOwnership, h.TakeOwnership)
	setHelm(leg, "skipCRDs", &own.SkipCRDs, h.SkipCRDs)
	setHelm(leg, "noHooks", &own.NoHooks, h.NoHooks)
	setHelm(leg, "forceConflicts", &own.ForceConflicts, h.ForceConflicts)
	setHelm(leg, "dependencyUpdate", &own.DependencyUpdate, h.DependencyUpdate)
	setHelm(leg, "serverSide", &own.ServerSide, h.ServerSide)
	if root := leg.written.root; len(h.PostRendererArgs) > 0 {
		own.PostRendererArgs, leg.source.lines["helm.postRendererArgs"] = h.PostRendererArgs, 0
		put(root, "helm.postRendererArgs", literal(root, listNode(textNodes(h.PostRendererArgs)...)))
	}
	if err := leg.chooseHelm(); err != nil {
		return err
	}
	return leg.checkHelm()
}

func setHelm[T comparable](leg *Leg, key string, setting *T, flag T) {
	setByFlag(leg, "helm."+key, setting, flag)
	foldSetting(leg.written.root, "helm."+key, flag)
}

func setHelmProgram(leg *Leg, key string, setting *string, cwd, flag string) {
	setByFlag(leg, "helm."+key, setting, programAt(cwd, flag))
	if isPath(flag) {
		flag = leg.written.rebase(leg.dir, cwd, flag)
	}
	foldSetting(leg.written.root, "helm."+key, flag)
}

// isPath is a shell's test: a program with no slash is looked for on the PATH.
func isPath(program string) bool { return strings.Contains(program, "/") }

func programAt(dir, program string) string {
	if isPath(program) {
		return within(dir, program)
	}
	return program
}

// checkHelm refuses what the chosen Helm would.
func (l *Leg) checkHelm() error {
	c, h := &checker{leg: l}, l.Helm
	c.require(h.InstallWith == "" || slices.Contains(helmMajors, h.InstallWith), "helm.installWith",
		"--install-with (helm.installWith) takes 3 or 4, not %q", h.InstallWith)
	c.oneOfAt("helm.serverSide", "--server-side (helm.serverSide)", cmp.Or(h.ServerSide, "auto"), "auto", "true", "false")
	c.require(h.ServerSide == "" || h.Major() == 4, "helm.serverSide",
		"Helm 3 has no --server-side (helm.serverSide); drop it, or give --helm 4")
	c.require(!h.ForceConflicts || h.Major() == 4, "helm.forceConflicts",
		"Helm 3 has no --force-conflicts (helm.forceConflicts), since it overwrites others' fields anyway; "+
			"drop it, or give --helm 4")
	c.require(!h.ForceConflicts || h.AppliesOnServer(), "helm.forceConflicts",
		"--force-conflicts (helm.forceConflicts) needs server-side apply, which Helm 4 does not use "+
			"with --server-side=false or on a release that Helm 3 installed; drop it, or give --server-side=true")
	c.require(h.InstallWith == "" || h.Binary() == "", "helm.installWith",
		"--install-with (helm.installWith) goes with --helm 3 or --helm 4, and not with a program of your own")
	c.require(len(h.PostRendererArgs) == 0 || h.PostRenderer != "", "helm.postRendererArgs",
		"--post-renderer-args (helm.postRendererArgs) needs a --post-renderer")
	c.require(!isPath(h.PostRenderer) || max(h.Major(), h.InstallMajor()) == 3, "helm.postRenderer",
		"Helm 4's --post-renderer (helm.postRenderer) is the name of a plugin of type postrenderer/v1, not a path; "+
			"install %s as one, or give --helm 3", h.PostRenderer)
	return c.err
}
