package lint

import "slices"

// check is the name of a kind of finding. None is also the name of something that a run observes.
type check string

var (
	described = map[check]string{}
	gating    = map[check]bool{}
)

func describe(name check, summary string) check {
	described[name] = summary
	return name
}

// describeGating declares a check whose errors fail a run even without lint.gate, because no request need meet them.
func describeGating(name check, summary string) check {
	gating[name] = true
	return describe(name, summary)
}

// Waivable returns the names of the checks that a waiver may name.
func Waivable() (names []string) {
	for name := range described {
		if name != unusedWaiver {
			names = append(names, string(name))
		}
	}
	slices.Sort(names)
	return names
}

var (
	versionReused     = describe("version-reused", "One chart version has two contents.")
	versionBackwards  = describe("version-backwards", "The candidate's version is below the old release's.")
	supportWindow     = describe("support-window", "Whether the upgrade is supported, or only measured.")
	mutableImageTag   = describe("mutable-image-tag", "An image tag that is meant to move.")
	imageTagReused    = describe("image-tag-reused", "One image tag stands for two images.")
	nothingRolls      = describe("nothing-rolls", "The upgrade would replace no pod.")
	configWithoutRoll = describe("config-without-roll", "Config changes, and the pods that read it stay.")

	missingReference  = describe("missing-reference", "A pod reads something that will not exist.")
	externalReference = describe("external-reference", "A pod reads something that the chart does not create.")
	unstableSecret    = describe("unstable-secret", "A Secret or CA differs on each render.")

	immutableField = describe("immutable-field", "A field changes that the API server does not let change.")
	invalidObject  = describe("invalid-object", "The API server would refuse the object itself.")
	apiRemoved     = describe("api-removed", "An API that the Kubernetes version no longer serves.")
	nameCollision  = describe("name-collision", "Two objects have one name.")

	noReadinessProbe       = describe("no-readiness-probe", "Pods behind a Service have no readiness probe.")
	minReadyUnset          = describe("min-ready-unset", "A rollout trusts a pod the moment that it is Ready.")
	noDrainDelay           = describe("no-drain-delay", "Pods behind a Service get SIGTERM while traffic still comes.")
	oldPodsUndrained       = describe("old-pods-undrained", "The pods that this upgrade removes have no drain delay.")
	graceTooShort          = describe("grace-too-short", "The grace period leaves no time to drain.")
	outageStrategy         = describe("outage-strategy", "The strategy may stop every pod behind a Service at once.")
	strategyChanged        = describe("strategy-changed", "A workload's rollout strategy changes.")
	serviceSelectorChanged = describe("service-selector-changed", "A Service stops choosing the pods that serve it.")
	workloadIsHook         = describe("workload-is-hook", "A long-running workload is a Helm hook.")
	surgeConflict          = describe("surge-conflict", "A new pod needs a port or a volume that the old one holds.")
	helmsDiffer            = describe("helms-differ", "One major version of Helm refuses what the other takes.")
	replicasCut            = describe("replicas-cut", "The upgrade lowers the number of replicas.")
	replicasReset          = describe("replicas-reset", "The upgrade overrides the number of replicas that is running.")
	evictionBlocked        = describe("eviction-blocked", "A disruption budget allows no eviction.")
	leaderDeadlock         = describe("leader-deadlock", "A rollout waits for a pod that cannot lead yet.")

	crdRemoved           = describe("crd-removed", "A CRD leaves the release.")
	crdVersionRemoved    = describe("crd-version-removed", "A CRD stops serving a version.")
	crdFieldRemoved      = describe("crd-field-removed", "A CRD drops a field.")
	crdTypeChanged       = describe("crd-type-changed", "A CRD field changes its type.")
	crdFieldRequired     = describe("crd-field-required", "A CRD field becomes required.")
	crdNarrowed          = describe("crd-narrowed", "A CRD field accepts less than it did.")
	crdDefaultChanged    = describe("crd-default-changed", "A CRD field's default is new, changed or gone.")
	crdStorageChanged    = describe("crd-storage-changed", "A CRD changes its storage version.")
	crdConversionWebhook = describe("crd-conversion-webhook", "A CRD gains a conversion webhook.")
	crdNotApplied        = describe("crd-not-applied", "A change under crds/, which Helm does not apply.")

	defaultChanged       = describe("default-changed", "A value's default changes.")
	valueAdded           = describe("value-added", "A value is new.")
	reuseValuesLoss      = describe("reuse-values-loss", "What an upgrade with --reuse-values would lose.")
	removedWithoutNotice = describe("removed-without-notice", "A value, CRD field or flag goes without due notice.")
	removedAfterNotice   = describe("removed-after-notice", "A value, CRD field or flag goes after due notice.")

	migrationDestructive = describe("migration-destructive", "A new SQL migration takes away what is in use.")
	migrationEdited      = describe("migration-edited", "A SQL migration that has shipped is changed or gone.")
	migrationOrder       = describe("migration-order", "SQL migrations have a gap, share a number or are out of order.")

	notChecked   = describe("not-checked", "Something that lint could not examine.")
	unusedWaiver = describe("unused-waiver", "A waiver matches no finding.")
)

func summaries() map[string]string {
	all := map[string]string{}
	for name, summary := range described {
		all[string(name)] = summary
	}
	return all
}
