version: 2
project_name: midflight

before:
  hooks:
    - sh -c 'mkdir -p bin/completions && for shell in bash zsh fish; do go run ./cmd/midflight completion $shell >bin/completions/midflight.$shell || exit; done'
    # The program carries the agent's image for each kind of node, so that it needs no Go.
    - sh -c 'rm -rf bin/agents && mkdir bin/agents && for arch in amd64 arm64; do go run ./cmd/midflight agent-image midflight.local/agent:release --arch $arch --out bin/agents/$arch.tar || exit; done'

builds:
  - main: ./cmd/midflight
    # Where the Helm plugin looks for it, in an archive as in a checkout.
    binary: bin/midflight
    env: [CGO_ENABLED=0]
    goos: [linux, darwin]
    goarch: [amd64, arm64]
    flags: [-trimpath]
    tags: [release]
    ldflags: ["-s -w -X main.released=v{{ .Version }}"]
    mod_timestamp: "{{ .CommitTimestamp }}"

archives:
  - wrap_in_directory: true
    files:
      - README.md
      - docs
      - examples
      - plugin.yaml
      - scripts/helm-plugin
      - {src: bin/completions/*, dst: completions}

snapshot:
  version_template: "{{ incpatch .Version }}-{{ .ShortCommit }}"

release:
  disable: true
