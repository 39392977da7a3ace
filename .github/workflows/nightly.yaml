name: nightly

on:
  schedule:
    - cron: "17 3 * * *"
  workflow_dispatch:

permissions:
  contents: read

jobs:
  upgrade:
    name: ${{ matrix.leg }} on ${{ matrix.kubernetes }} by Helm ${{ matrix.helm }}
    runs-on: ubuntu-latest
    timeout-minutes: 60
    strategy:
      fail-fast: false
      matrix:
        kubernetes: [v1.32.11, v1.34.3, v1.37.0]
        helm: [3, 4]
        leg: [Reference, Catalogue, Pitfalls, Edges, Paths, Faults, Soak, State, Agents, Fission/n-1, Fission/upstream, Fission/n-2, Fission/keep-alive-race]
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-go@v5
        with:
          go-version-file: go.mod
      - if: matrix.leg == 'State' || matrix.leg == 'Agents'
        run: scripts/postgres-image
      - name: Upgrade under load
        env:
          LEG: ${{ matrix.leg }}
          KUBERNETES: ${{ matrix.kubernetes }}
          HELM: ${{ matrix.helm }}
        run: go test ./e2e -v -timeout 50m -run "^Test$LEG" -kubernetes "$KUBERNETES" -helm "$HELM"
      - name: Summarise
        if: always()
        run: |
          find _runs -name run.json -printf '%h\0' | sort -z |
            xargs -0 -r go run ./cmd/midflight report --output markdown >>"$GITHUB_STEP_SUMMARY"
      - uses: actions/upload-artifact@v4
        if: always()
        with:
          name: runs-${{ strategy.job-index }}
          path: _runs

  # These need other programs and images, which the Makefile installs.
  deployers:
    runs-on: ubuntu-latest
    timeout-minutes: 90
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-go@v5
        with:
          go-version-file: go.mod
      - run: make e2e ARGS='-run "^Test(Access|RouteLag|BareCluster|Images|Deployers|Helms|Fix|Tutorial|AKeptCluster)"'
