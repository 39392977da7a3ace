package lint

import (
	"slices"
)

const crdKind = "CustomResourceDefinition"

func (c *comparison) checkCRDs() {
	// If the candidate brings no CRD from outside its chart, those of the old release were simply not given again.
	bringsOutside := slices.ContainsFunc(c.next.ofKind(crdKind), func(o *object) bool { return o.origin == outside })
	for _, old := range c.old.ofKind(crdKind) {
		next := c.next.byID[old.id]
		switch {
		case old.deletedIfDropped() && (next == nil || next.origin != managed):
			c.find(crdRemoved, fails, old.at(""), "First ship a release that marks it helm.sh/resource-policy: keep.",
				"It leaves the chart's templates, so Helm deletes it, and Kubernetes deletes every %s with it.",
				text(old.Object, "spec", "names", "kind"))
		case next == nil && (old.origin != outside || bringsOutside):
			c.find(crdRemoved, warns, old.at(""), "Say in the release notes what becomes of its objects.",
				"The candidate no longer has it. It stays in the cluster, where nothing keeps it up to date.")
		}
		if next != nil {
			c.compareCRD(old, next)
		}
	}
	for _, next := range c.next.ofKind(crdKind) {
		const fix = "Apply the CRDs before the upgrade, in a step of the scenario too, or move them into templates."
		switch old := c.old.byID[next.id]; {
		case next.origin != crdsFolder:
		case old == nil:
			c.find(crdNotApplied, warns, next.at(""), fix,
				"It is new under crds/, which Helm reads only on install, so the upgrade does not create it.")
		case difference(old.Object["spec"], next.Object["spec"], "spec") != "":
			c.find(crdNotApplied, warns, next.at(""), fix,
				"It changes under crds/, which Helm reads only on install, so the cluster keeps the old schema.")
		}
	}
}

func crdVersions(crd *object) []tree { return subtrees(crd.Object, "spec", "versions") }

func storageVersion(crd *object) string {
	for _, version := range crdVersions(crd) {
		if version["storage"] == true {
			return text(version, "name")
		}
	}
	return ""
}

func (c *comparison) compareCRD(old, next *object) {
	if was, is := storageVersion(old), storageVersion(next); was != is && was != "" {
		c.find(crdStorageChanged, warns, next.at("spec.versions"),
			"Serve the new version for one release before storing it, and then migrate the stored objects.",
			"The storage version changes from %s to %s, and a rollback to a CRD without %s is refused.", was, is, is)
	}
	converts := func(crd *object) bool { return text(crd.Object, "spec", "conversion", "strategy") == "Webhook" }
	if converts(next) && !converts(old) {
		c.find(crdConversionWebhook, warns, next.at("spec.conversion"),
			"Keep one schema that only grows, or have the webhook running before the CRD names it.",
			"It gains a conversion webhook, so reads and writes that need converting fail whenever its pods are down, "+
				"as they may be in this upgrade.")
	}
	for _, was := range crdVersions(old) {
		name := text(was, "name")
		at := slices.IndexFunc(crdVersions(next), func(version tree) bool { return text(version, "name") == name })
		const fix = "Keep serving it, marked deprecated, until its clients and stored objects have moved."
		switch where := next.at("spec.versions[" + name + "]"); {
		case at < 0 && was["storage"] == true:
			c.find(crdVersionRemoved, fails, where, fix,
				"Objects are stored in this version, so the API server refuses a CRD without it.")
		case was["served"] != true:
		case at < 0 || crdVersions(next)[at]["served"] != true:
			c.find(crdVersionRemoved, failsIf(was["deprecated"] != true), where, fix,
				"It is no longer served, so every client and manifest that uses it fails.")
		default:
			schemas := schemaComparison{comparison: c, crd: next, version: name}
			before := subtree(was, "schema", "openAPIV3Schema")
			after := subtree(crdVersions(next)[at], "schema", "openAPIV3Schema")
			if before != nil && after != nil {
				schemas.compare(before, after, "")
			}
		}
	}
}
