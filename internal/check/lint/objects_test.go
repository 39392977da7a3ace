package lint

import (
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes/fake"

	"github.com/midflight-dev/midflight/internal/chart"
	"github.com/midflight-dev/midflight/results"
)

func manifest(apiVersion, kind, name, rest string) side {
	return more("apiVersion: " + apiVersion + "\nkind: " + kind + "\nmetadata:\n  name: " + name + "\n" + rest)
}

func secret(rest string) side    { return manifest("v1", "Secret", "db", rest) }
func configMap(rest string) side { return manifest("v1", "ConfigMap", "settings", rest) }
func claim(spec string) side     { return manifest("v1", "PersistentVolumeClaim", "data", "spec: "+spec) }
func image(ref string) side      { return edit("web:{{ .Chart.Version }}", ref) }
func hookOn(event string) string { return "  annotations: {helm.sh/hook: " + event + "}\n" }

func job(head, container string) side {
	return manifest("batch/v1", "Job", "migrate",
		head+"spec:\n  template:\n    spec:\n      restartPolicy: Never\n      containers: [{name: job, "+container+"}]")
}

func statefulSet(claim string) side {
	return edit("kind: Deployment", "kind: StatefulSet").and(inSpec("volumeClaimTemplates: [" + claim + "]"))
}

func webhook(bundle string) side {
	return manifest("admissionregistration.k8s.io/v1", "ValidatingWebhookConfiguration", "guard",
		"webhooks:\n- name: a.example.com\n  clientConfig:\n    caBundle: "+bundle)
}

func loaded(ids ...string) func(*Input) {
	return func(in *Input) {
		for _, id := range ids {
			in.Images = append(in.Images, results.Image{Ref: "web:dev", ID: id})
		}
	}
}

func published(history chart.History) func(*Input) { return func(in *Input) { in.History = history } }
func kubernetesAt(version string) func(*Input)     { return func(in *Input) { in.Kubernetes = version } }

func clusterWith(name, key string) func(*Input) {
	return func(in *Input) {
		in.Cluster = fake.NewSimpleClientset(&corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: name},
			Data: map[string][]byte{key: []byte("x")}})
	}
}

const dbURL = "env: [{name: URL, valueFrom: {secretKeyRef: {name: db, key: url}}}]"

var (
	readsDB       = inContainer(dbURL)
	readsSettings = inContainer("envFrom: [{configMapRef: {name: settings}}]")
	mountsConfig  = inContainer("volumeMounts: [{name: v, mountPath: /v}]").and(inPod("volumes: [{name: v, configMap: " +
		"{name: settings}}]"))
	mountsClaim = inPod("volumes: [{name: v, persistentVolumeClaim: {claimName: data}}]")
	sameImage   = image("web:1")
	withURL     = secret("stringData: {url: u}")
	oldCronJob  = manifest("batch/v1beta1", "CronJob", "tidy", "")
	newCronJob  = manifest("batch/v1", "CronJob", "tidy", "")
)

var versionExamples = []example{
	{versionReused, fails, "1.0.0", to(side{version: "1.0.0", more: "# changed"}), to(side{version: "1.0.0"})},
	{versionReused, fails, "0.9.0",
		upgrade{with: published(chart.History{Reused: []chart.Reuse{{Version: "0.9.0"}}})},
		upgrade{}},
	{versionBackwards, fails, "down to 0.9.0", to(side{version: "0.9.0"}), to(side{version: "1.0.1"})},
	{versionBackwards, warns, "appVersion",
		pair(side{version: "1.0.0\nappVersion: v2.10.0"}, side{version: "1.1.0\nappVersion: v2.9.0"}),
		pair(side{version: "1.0.0\nappVersion: v2.9.0"}, side{version: "1.1.0\nappVersion: v2.10.0"})},
	{supportWindow, notes, "advances 2", to(side{version: "1.2.0"}), upgrade{}},
	{supportWindow, notes, "advances 2", to(side{version: "2.1.0"}), to(side{version: "2.0.0"})},
	{supportWindow, notes, "advances 3",
		to(side{version: "1.3.0"}),
		to(side{version: "1.3.0"}).given(func(in *Input) { in.Settings.Support.Minors, in.Settings.Support.Lines = 3, 4 })},
	{supportWindow, notes, "not among the latest 2",
		upgrade{with: published(chart.History{Versions: []string{"1.2.0"}})},
		upgrade{with: published(chart.History{Versions: []string{"1.1.4"}})}},
	{mutableImageTag, warns, "latest", to(image("registry:5000/web")), to(image("web:latest@sha256:aa"))},
	{imageTagReused, warns, "web:1",
		pair(image("web:1@sha256:aa"), image("web:1@sha256:bb")),
		pair(image("web:1@sha256:aa"), image("web:2@sha256:bb"))},
	{imageTagReused, fails, "web:dev",
		upgrade{with: loaded("sha256:aa", "sha256:bb")},
		upgrade{with: loaded("sha256:aa", "sha256:aa")}},
	{nothingRolls, warns, "no pod",
		pair(sameImage, sameImage.and(inPod("dnsPolicy: ClusterFirst"))),
		pair(sameImage, sameImage.and(inPod("dnsPolicy: Default")))},
	{nothingRolls, warns, "no pod", both(sameImage), both(sameImage).given(func(in *Input) { in.NeedNotRoll = true })},
	{configWithoutRoll, warns, "ConfigMap/settings",
		both(sameImage.and(readsSettings).and(configMap(`data: {a: "{{ .Chart.Version }}"}`))),
		both(readsSettings.and(configMap(`data: {a: "{{ .Chart.Version }}"}`)))},
	{configWithoutRoll, warns, "Secret/db",
		both(sameImage.and(readsDB).and(secret(`stringData: {url: "v{{ .Chart.Version }}"}`))),
		both(sameImage.and(readsDB).and(secret(`stringData: {url: u, other: "v{{ .Chart.Version }}"}`)))},
	{configWithoutRoll, notes, "volumes[v]",
		both(sameImage.and(mountsConfig).and(configMap(`data: {a: "{{ .Chart.Version }}"}`))),
		both(sameImage.and(mountsConfig).and(configMap(`data: {a: b}`)))},
}

func urlKeptIn(name string) string {
	return `dig "data" "url" (randAlpha 20 | b64enc) (lookup "v1" "Secret" .Release.Namespace "` + name + `")`
}

var referenceExamples = []example{
	{missingReference, fails, "has no key url", to(readsDB.and(secret("stringData: {uri: u}"))), to(readsDB.and(withURL))},
	{missingReference, warns, "Its keys: none",
		to(readsDB.and(secret(""))),
		to(inContainer(strings.Replace(dbURL, "key: url", "key: url, optional: true", 1)).and(secret("")))},
	{missingReference, fails, "Helm deletes it",
		pair(readsDB.and(withURL), readsDB),
		pair(readsDB.and(secret("  annotations: {helm.sh/resource-policy: keep}\nstringData: {url: u}")), readsDB)},
	{missingReference, warns, "A hook may see to it",
		pair(readsDB.and(withURL), readsDB.and(job(hookOn("pre-upgrade"), "image: a:1"))),
		both(readsDB.and(withURL))},
	{missingReference, fails, "before Helm creates",
		to(job(hookOn("pre-upgrade"), dbURL).and(withURL)),
		to(job(hookOn("post-upgrade"), dbURL).and(withURL))},
	{missingReference, fails, "has not run by then",
		to(readsDB.and(secret(hookOn("pre-install") + "stringData: {url: u}"))),
		both(readsDB.and(secret(hookOn("pre-install") + "stringData: {url: u}")))},
	{missingReference, fails, "nor in the cluster",
		to(readsDB).given(clusterWith("other", "url")),
		to(readsDB).given(clusterWith("db", "url"))},
	{missingReference, fails, "in the cluster has no key url",
		to(readsDB).given(clusterWith("db", "uri")),
		to(readsDB).given(clusterWith("db", "url"))},
	{missingReference, fails, "PersistentVolumeClaim/data",
		to(mountsClaim).given(clusterWith("db", "url")),
		to(mountsClaim.and(claim("{}"))).given(clusterWith("db", "url"))},
	{externalReference, warns, "newly needs key url of Secret/db",
		to(readsDB),
		to(readsDB.and(manifest("cert-manager.io/v1", "Certificate", "c", "spec: {secretName: db}")))},
	{externalReference, warns, "ServiceAccount/robot",
		to(inPod("serviceAccountName: robot")),
		to(inPod("serviceAccountName: default"))},
	{externalReference, notes, "ConfigMap/settings", both(mountsConfig), both(mountsConfig.and(configMap("")))},
	{unstableSecret, warns, "url",
		both(secret(`stringData: {url: "{{ randAlpha 20 }}"}`)),
		both(secret(`stringData: {url: "{{ ` + urlKeptIn("db") + ` | b64dec }}"}`))},
	{unstableSecret, warns, "url",
		to(secret("data: {url: {{ " + urlKeptIn("misspelt") + " }} }")),
		to(secret("data: {url: {{ " + urlKeptIn("db") + " }} }"))},
	{unstableSecret, warns, "new CA",
		both(webhook(`{{ (genSignedCert "web" nil nil 1 (genCA "ca" 1)).Cert | b64enc }}`)),
		pair(webhook("YQ=="), webhook("Yg=="))},
}

var refusalExamples = []example{
	{immutableField, fails, "spec.selector",
		to(edit("matchLabels: {app: web}", "matchLabels: {app: web, tier: front}")),
		to(edit("tier: front", "tier: back"))},
	{immutableField, fails, "spec.volumeClaimTemplates[0].metadata.labels.v",
		both(statefulSet(`{metadata: {name: d, labels: {v: "{{ .Chart.Version }}"}}}`)),
		pair(statefulSet("{metadata: {name: d}, spec: {resources: {requests: {storage: 1Gi}}}}"),
			statefulSet("{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: d, labels: {}}, "+"spec: "+
				"{volumeMode: Filesystem, resources: {requests: {storage: 1024Mi}}}}"))},
	{immutableField, fails, "podManagementPolicy",
		pair(statefulSet(""), statefulSet("").and(inSpec("podManagementPolicy: Parallel"))),
		pair(statefulSet(""), statefulSet("").and(inSpec("podManagementPolicy: OrderedReady")))},
	{immutableField, fails, "Job/migrate",
		pair(job("", "image: a:1"), job("", "image: a:2")),
		pair(job(hookOn("pre-upgrade"), "image: a:1"), job(hookOn("pre-upgrade"), "image: a:2"))},
	{immutableField, fails, "imagePullPolicy",
		pair(job("", "image: a:1"), job("", "image: a:1, imagePullPolicy: Always")),
		pair(job("", "image: a:1"), job("", "image: a:1, imagePullPolicy: IfNotPresent"))},
	{immutableField, fails, "clusterIP",
		to(edit("  ports:", "  clusterIP: None\n  ports:")),
		upgrade{from: edit("  ports:", "  clusterIP: 10.0.0.9\n  ports:")}},
	{immutableField, fails, "Secret/db type",
		pair(secret(""), secret("type: kubernetes.io/tls")),
		pair(secret(""), secret("type: Opaque"))},
	{immutableField, fails, "marked it immutable",
		pair(configMap("immutable: true\ndata: {a: b}"), configMap("immutable: true\ndata: {a: c}")),
		pair(configMap("data: {a: b}"), configMap("immutable: true\ndata: {a: c}"))},
	{immutableField, fails, "shrink",
		pair(claim("{resources: {requests: {storage: 2Gi}}}"), claim("{resources: {requests: {storage: 1Gi}}}")),
		pair(claim("{resources: {requests: {storage: 2Gi}}}"), claim("{resources: {requests: {storage: 10Gi}}}"))},
	{immutableField, fails, "roleRef.name",
		both(manifest("rbac.authorization.k8s.io/v1", "RoleBinding", "b", `roleRef: {name: "r{{ .Chart.Version }}"}`)),
		both(manifest("example.com/v1", "RoleBinding", "b", `roleRef: {name: "r{{ .Chart.Version }}"}`))},
	{invalidObject, fails, "cannot decode",
		to(inContainer("env: [{name: A, value: 1}]")),
		to(inContainer(`env: [{name: A, value: "1"}]`))},
	{invalidObject, fails, "64 characters",
		to(manifest("v1", "Service", strings.Repeat("a", 64), "")),
		to(manifest("v1", "Service", strings.Repeat("a", 63), ""))},
	{invalidObject, fails, "labels.tier",
		to(edit("tier: front", "tier: 1.0.0+a")),
		to(edit("tier: front", "tier: 1.0.0_a"))},
	{invalidObject, fails, "does not match", to(edit("{labels: {app: web,", "{labels: {app: shop,")), upgrade{}},
	{invalidObject, fails, "progressDeadlineSeconds",
		to(inSpec("progressDeadlineSeconds: 5")),
		to(inSpec("progressDeadlineSeconds: 6"))},
	{invalidObject, fails, "both 0", to(rollsBy("0", "0%")), to(rollsBy("0", "1%"))},
	{invalidObject, fails, "rollingUpdate beside",
		to(inSpec("strategy: {type: Recreate, rollingUpdate: {maxSurge: 1}}")),
		to(inSpec("strategy: {type: Recreate, rollingUpdate: null}"))},
	{apiRemoved, fails, "1.25 removed batch/v1beta1",
		to(oldCronJob).given(kubernetesAt("1.25")),
		to(oldCronJob).given(kubernetesAt("v1.24.9"))},
	{apiRemoved, fails, "PodSecurityPolicy", to(manifest("policy/v1beta1", "PodSecurityPolicy", "p", "")), to(newCronJob)},
	{apiRemoved, warns, "The old release uses",
		pair(oldCronJob, newCronJob),
		pair(oldCronJob, newCronJob).given(kubernetesAt("1.24"))},
	{nameCollision, fails, "rendered twice",
		to(manifest("v1", "Service", `{{ "web-admin" | trunc 3 }}`, "")),
		to(manifest("v1", "Service", "web", "  namespace: other"))},
	{nameCollision, notes, "53 characters",
		to(truncated(`{{ printf "%s-component-X" .Release.Name | trunc 63 }}`)),
		to(truncated(`{{ .Release.Name | trunc 40 }}-component-X`))},
}

func truncated(name string) side {
	return manifest("v1", "ConfigMap", strings.Replace(name, "X", "a", 1),
		"").and(manifest("v1", "ConfigMap", strings.Replace(name, "X", "b", 1), ""))
}

func rollsBy(surge, unavailable string) side {
	return inSpec("strategy: {rollingUpdate: {maxSurge: " + surge + ", maxUnavailable: " + unavailable + "}}")
}

func replicas(count string) side { return edit("replicas: 2", "replicas: "+count) }
func grace(seconds string) side  { return edit("Seconds: 30", "Seconds: "+seconds) }

func budget(limit string) side {
	return manifest("policy/v1", "PodDisruptionBudget", "web", "spec: {selector: {matchLabels: {app: web}}, "+limit+"}")
}

func elects(name string) func(*Input) {
	return func(in *Input) { in.Settings.LeaderElected = []string{name} }
}

var (
	noProbe    = edit("readinessProbe", "livenessProbe")
	noPreStop  = edit("preStop", "postStart")
	shellSleep = edit("sleep: {seconds: 5}", `exec: {command: [sh, -c, "sleep 40"]}`)
	noService  = edit("  selector: {app: web}\n", "")
	recreate   = inSpec("strategy: {type: Recreate}")
	hostPort   = inContainer("ports: [{containerPort: 80, hostPort: 80}]")
	noReplicas = edit("  replicas: 2\n", "")
	autoscaled = manifest("autoscaling/v2", "HorizontalPodAutoscaler", "web",
		"spec: {minReplicas: 2, scaleTargetRef: {kind: Deployment, name: web}}")
	onePodClaim = mountsClaim.and(claim("{accessModes: [ReadWriteOncePod]}"))
)

var postureExamples = []example{
	{noReadinessProbe, warns, "Deployment/web", to(noProbe), to(noProbe.and(noService))},
	{minReadyUnset, notes, "minReadySeconds", to(edit("minReadySeconds: 5", "")), upgrade{}},
	{noDrainDelay, warns, "preStop", to(noPreStop), to(noPreStop.and(noService))},
	{oldPodsUndrained, warns, "old release's", upgrade{from: noPreStop}, upgrade{}},
	{graceTooShort, fails, "refuses", to(grace("4")), to(grace("10"))},
	{graceTooShort, warns, "SIGKILL", to(grace("5")), to(grace("10"))},
	{graceTooShort, warns, "SIGKILL", to(shellSleep), to(shellSleep.and(grace("60")))},
	{helmsDiffer, warns, "listed twice", to(inContainer("env: [{name: A, value: a}, {name: A, value: b}]")),
		to(inContainer("env: [{name: A, value: a}, {name: B, value: b}]"))},
	{helmsDiffer, warns, "change to Recreate", to(recreate), both(recreate)},
	{outageStrategy, warns, "Recreate", to(recreate), to(recreate.and(noService))},
	{outageStrategy, warns, "replicas: 1", both(replicas("1").and(rollsBy("1", "1"))), both(replicas("1"))},
	{outageStrategy, warns, "25%", both(replicas("1").and(rollsBy("0", "25%"))), both(rollsBy("0", "25%"))},
	{strategyChanged, notes, "to maxSurge 0, maxUnavailable 1", to(rollsBy("0", "1")), to(rollsBy("25%", "25%"))},
	{serviceSelectorChanged, warns, "no old pod matches",
		to(edit("selector: {app: web}", "selector: {tier: edge}", "tier: front", "tier: edge")),
		to(edit("tier: front", "tier: edge"))},
	{serviceSelectorChanged, warns, "none of the candidate's",
		to(edit("selector: {app: web}", "selector: {app: wbe}")),
		upgrade{}},
	{serviceSelectorChanged, notes, "Both old and new",
		to(edit("selector: {app: web}", "selector: {tier: front}")),
		upgrade{}},
	{workloadIsHook, warns, "Deployment/web",
		to(edit("Deployment\nmetadata: {", "Deployment\nmetadata: {annotations: {helm.sh/hook: post-upgrade}, ")),
		to(job(hookOn("post-upgrade"), "image: a:1"))},
	{surgeConflict, warns, "same port", to(hostPort), to(hostPort.and(rollsBy("0", "1")))},
	{surgeConflict, warns, "Only one node",
		both(mountsClaim.and(claim("{accessModes: [ReadWriteOnce]}"))),
		both(mountsClaim.and(claim("{accessModes: [ReadWriteMany]}")))},
	{surgeConflict, fails, "Only one pod",
		both(onePodClaim.and(replicas("1"))),
		both(onePodClaim.and(replicas("1")).and(recreate))},
	{replicasCut, warns, "from 2 to 1", to(replicas("1")), to(replicas("3"))},
	{replicasReset, warns, "falls from 2 pods to 1", to(noReplicas.and(autoscaled)), both(noReplicas.and(autoscaled))},
	{replicasReset, warns, "HorizontalPodAutoscaler/web", both(autoscaled), upgrade{}},
	{evictionBlocked, warns, "no eviction", to(budget("minAvailable: 51%")), to(budget("minAvailable: 50%"))},
	{evictionBlocked, warns, "no eviction", to(budget("maxUnavailable: 0")), to(budget("maxUnavailable: 1%"))},
	{leaderDeadlock, fails, "never ends",
		both(replicas("1")).given(elects("Deployment/web")),
		both(replicas("1").and(rollsBy("0", "1"))).given(elects("Deployment/web"))},
	{leaderDeadlock, fails, "never ends",
		both(rollsBy("0", "1")).given(elects("Deployment/web")),
		both(rollsBy("0", "1"))},
	{notChecked, warns, "Deployment/wbe",
		upgrade{with: elects("Deployment/wbe")},
		upgrade{with: elects("Deployment/web")}},
	{notChecked, warns, "without them",
		to(more(`{{ if lookup "v1" "Service" "shop" "web" }}{{ fail "no" }}{{ end }}`)),
		to(more(`{{ if lookup "v1" "Service" "other" "web" }}{{ fail "no" }}{{ end }}`))},
}
