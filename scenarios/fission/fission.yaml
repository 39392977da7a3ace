# midflight run builtin:fission
# docs/fission.md explains the variables and the options.
name: fission
release: fission
namespace: fission
charts: ${{ charts }}
versionsBy: appVersion

vars:
  charts: https://fission.github.io/fission-charts/fission-all
  candidate: latest
  # The CRDs are outside the chart.
  crds: https://github.com/fission/fission/archive/refs/tags/${{ appVersion }}.tar.gz//crds/v1
  candidateCRDs: https://github.com/fission/fission/archive/refs/tags/${{ appVersion }}.tar.gz//crds/v1
  runtime: midflight.local/fission-runtime:1
  # Base64 of: hello from {{.Pod}}: {{.Method}} {{.Body}}
  package: aGVsbG8gZnJvbSB7ey5Qb2R9fToge3suTWV0aG9kfX0ge3suQm9keX19
  entryPoint: ""
  answer: hello from
  environment: ./grace-10s.yaml
  # The chart requests none. A router that waits 50 ms for a CPU takes a healthy pod for dead.
  routerCPU: 150m
  # A router up to 1.27 shuns a pod for 30 s after one slow dial, and no candidate can mend that. The chart allows a
  # dial 50 ms, which a small machine now and then exceeds as the new pods start. The storm leg shows what follows.
  oldDialTimeout: 2s
  # For the local options.
  repository: fission.local
  candidateTag: candidate

values:
  routerServiceType: ClusterIP
  analytics: false
  persistence: {enabled: false}
  mqt_keda: {enabled: false}
  router:
    resources:
      requests: {cpu: "${{ routerCPU }}"}
helm:
  wait: true
images:
  - name: midflight.local/fission-runtime:1
    go: ./runtime

from:
  values:
    router:
      roundTrip: {timeout: "${{ oldDialTimeout }}"}
  before:
    - {name: Fission's CRDs, apply: "${{ crds }}"}
  after:
    - {name: the functions' Environment, apply: "${{ environment }}", namespace: default}
    - {apply: ./functions.yaml, namespace: default}
to:
  chart: ${{ candidate }}
  before:
    - {name: Fission's CRDs, apply: "${{ candidateCRDs }}"}

rate: 10
streams:
  - &get
    name: poolmgr/get
    target: router:80/poolmgr
    connections: 4
    # The router retries the executor for about this long before it answers.
    timeout: 30s
    expect: {body: "${{ answer }}"}
    identityHeader: X-Function-Pod
    requestIDHeader: X-Fission-Request-ID
  - {<<: *get, name: poolmgr/post, method: POST, body: ping}
  - {<<: *get, name: newdeploy/get, target: "router:80/newdeploy"}
  - {<<: *get, name: newdeploy/post, target: "router:80/newdeploy", method: POST, body: ping}

attribution:
  - {header: X-Fission-Component, reasonField: reason}
  # Routers before 1.27 answer in plain text. Both styles occur in one roll.
  - {status: 429, body: error sending request to function, component: executor, reason: capacity_exceeded}
  - {status: 500, body: error sending request to function, component: router, reason: error_sending_request}
  - {status: 499, body: client closes the connection, component: router, reason: client_disconnect}
  - {status: 504, body: no response from function before timeout, component: timeout, reason: function_timeout}
  # 1.25 loses that text.
  - {status: 504, body: {equals: ""}, component: timeout, reason: function_timeout}

budget:
  # A router closes idle connections as it shuts down, so now and then a request that is going out is lost.
  # The keep-alive-race leg shows that. Once that leg passes, this allowance must go.
  causes: {keep-alive-not-drained: 1}

checks:
  # No router up to 1.27 has a drain, and no candidate can give it one.
  gate: candidate
  survivors:
    - name: warm pod
      namespace: default
      labels: &warmPod {executorType: poolmgr, managed: "false", functionName: poolmgr}

metrics:
  - {name: poolmgr_transport_failures, streams: &poolmgr [poolmgr/get, poolmgr/post], class: transport}
  - {name: poolmgr_platform_attributed, streams: *poolmgr, class: platform}
  - {name: poolmgr_unattributed_errors, streams: *poolmgr, class: unattributed}
  - {name: newdeploy_transport_failures, streams: &newdeploy [newdeploy/get, newdeploy/post], class: transport}
  - {name: newdeploy_platform_attributed, streams: *newdeploy, class: platform}
  - {name: newdeploy_unattributed_errors, streams: *newdeploy, class: unattributed}
  - {name: warm_pod_survival, survivor: warm pod}

timing:
  baseline: 10s
  # The new executor rolls the function pods only after it has started, and may wait 30 s on adoption first.
  settle: 30s
  timeout: 6m
  stuckAfter: 90s

legs:
  - name: n-1
    from: N-1
  # These are the conditions of Fission's own upgrade job, under which nothing may fail, whoever's fault it is.
  - name: upstream
    vars: {environment: ./grace-90s.yaml}
    from:
      after:
        - &drain
          name: a drain onto the old router
          patch:
            object: deployment/router
            with:
              spec:
                template:
                  spec:
                    terminationGracePeriodSeconds: 90
                    containers:
                      - name: router
                        lifecycle:
                          preStop:
                            sleep: {seconds: 5}
    path: [upgrade]
    checks: {gate: all}
    budget: &nothingAllowed {causes: {keep-alive-not-drained: 0}}
  # The router's own answer is cheap enough to ask for so often that some request meets each shutdown.
  - name: keep-alive-race
    gate: false
    path: [upgrade, restart, restart, restart, restart]
    streams:
      - {name: router, target: "router:80/router-healthz", rate: 3000, connections: 64}
    budget: *nothingAllowed
    metrics: []
    checks: {survivors: []}
    timing: {settle: 5s}
  # The fault stands in for a busy machine: it makes one dial slow while there is no executor.
  - name: storm
    gate: false
    vars: {oldDialTimeout: 50ms}
    rate: 20
    from:
      values:
        # With pooled connections, the router might not dial while the fault lasts.
        router: {roundTrip: {disableKeepAlive: true}}
    faults:
      - kind: blackhole-pod
        at: old-pod-terminating
        delay: 1s
        for: 500ms
        victim: {namespace: default, labels: *warmPod}
        budget: {failures: 0}
  - name: n-2
    from: N-2
    gate: false
  # Fission does not yet promise these, so they do not gate. e2e/fission_test.go says what each must come to.
  - name: rollback
    gate: false
    path: [upgrade, rollback, upgrade]
  - name: old-executor
    gate: false
    path: [{hold: {for: 30s, old: [executor]}}, restart]
  - name: old-router
    gate: false
    path: [{hold: {for: 30s, old: [router]}}, restart]
  # Writes are promised only with cert-manager, since each upgrade otherwise makes a new CA.
  - name: control-plane
    gate: false
    probes:
      - {name: writes, kind: api-write, manifest: ./written.yaml, rate: 1}
      - name: cold-start
        kind: cold-work
        manifest: ./cold.yaml
        target: router:80/cold-${{ id }}
        expect: {body: "${{ answer }}"}
        rate: 0.1
        # A cold start may wait this long for the executor. Warm traffic may not wait at all.
        timeout: 60s
        ignorePods: {environmentName: cold}
    budget: {stalls: 0}
    state:
      objects:
        - {apply: ./environments.yaml, namespace: default}
      follow:
        - {apiVersion: fission.io/v1, kind: Environment, namespace: default}
        - {apiVersion: fission.io/v1, kind: Function, namespace: default}

options:
  # The candidate is a source tree: --var candidate=TREE/charts/fission-all, with its images in the engine.
  local-candidate:
    vars:
      candidateCRDs: ${{ chartDir }}/../../crds/v1
    to:
      values:
        repository: ${{ repository }}
        imageTag: ${{ candidateTag }}
        fetcher: {imageTag: "${{ candidateTag }}"}
        preUpgradeChecks: {imageTag: "${{ candidateTag }}"}
      images:
        - ${{ repository }}/fission/fission-bundle:${{ candidateTag }}
        - ${{ repository }}/fission/fetcher:${{ candidateTag }}
        - ${{ repository }}/fission/pre-upgrade-checks:${{ candidateTag }}

  # The old releases are source trees too: --var charts=FOLDER, with images tagged by appVersion.
  local-releases:
    vars:
      crds: ${{ chartDir }}/../../crds/v1
    from:
      values:
        repository: ${{ repository }}
      images:
        - ${{ repository }}/fission/fission-bundle:${{ appVersion }}
        - ${{ repository }}/fission/fetcher:${{ appVersion }}

  # Gives the old router the drain that no chart up to 1.27 has. It is not the upgrade that people perform.
  router-drain:
    from:
      after: [*drain]
