name: midflight
version: 0.1.0
usage: upgrade a chart under load, and account for every request
description: Installs the old release on a kind cluster, holds HTTP load on it, upgrades, and says which requests failed and why.
platformCommand:
  - command: $HELM_PLUGIN_DIR/scripts/helm-plugin
# A checkout is built. A release's archive has no source, and brings the command.
hooks:
  install: &build cd "$HELM_PLUGIN_DIR" && { test ! -f go.mod || go build -o bin/midflight ./cmd/midflight; }
  update: *build
