# Targets that need a cluster use Docker and a registry where there are both, and otherwise scripts/sealed.
ENGINE := scripts/with-engine
# More flags for go test, such as ARGS='-run Catalogue/no-endpoints -v'
ARGS :=
# These packages start no goroutine, so the race detector would only make their tests ten times as slow.
SERIAL := /(scenarios|report|judge(/.*)?|check/lint|explore)$$
# go test would otherwise analyse every dependency again, for a part of the vetting that make lint does.
TEST := go test -vet=off

.PHONY: build docs demo test unit e2e bench release lint modules browser tools

build:
	go build -o bin/midflight ./cmd/midflight

docs:
	go test . ./cmd/midflight ./scenarios -run 'Reference|Schema' -update

demo: build
	$(ENGINE) bin/midflight demo

test: unit modules browser
	$(ENGINE) $(TEST) ./e2e/... -p 1 -count 1 -timeout 30m -short $(ARGS)

# The race detector compiles every dependency again, which is quicker with no data for a debugger.
unit:
	$(TEST) -race -gcflags all=-dwarf=false $$(go list ./... | grep -Ev '/e2e|$(SERIAL)')
	$(TEST) $$(go list ./... | grep -E '$(SERIAL)')

e2e: modules browser tools
	scripts/postgres-image
	scripts/traefik-image
	scripts/nginx-image
	$(ENGINE) $(TEST) ./e2e/... -p 1 -count 1 -timeout 150m $(ARGS)

# One benchmark is ARGS='-bench Memory'. Keep the machine idle meanwhile.
bench: build modules
	vegeta=$$(scripts/tool vegeta) && wrk=$$(scripts/tool wrk) && kind=$$(scripts/tool kind) && \
	helm=$$(scripts/tool helm4) && kubectl=$$(scripts/tool kubectl) && \
	$(ENGINE) go test ./e2e/bench -bench . -benchtime 1x -timeout 60m $(ARGS) \
		-vegeta "$$vegeta" -wrk "$$wrk" -kind "$$kind" -helm "$$helm" -kubectl "$$kubectl"

# Archives in dist/. Nothing is published.
release:
	$$(scripts/tool goreleaser) release --snapshot --clean

# A cache that checkouts share names another's files, and loses their nolint comments once that one is gone.
lint:
	go vet ./...
	GOLANGCI_LINT_CACHE="$(CURDIR)/bin/lint-cache" $$(scripts/tool golangci-lint) run ./...
	$$(scripts/tool actionlint) .github/workflows/*.yaml
	$$(scripts/tool goreleaser) check

# The sealed network has no module proxy.
modules:
	go list -deps -test ./... >/dev/null

# The sealed network has no package registry either, so the deployers that the suites run are installed first.
tools:
	for tool in helm3 helm4 kubectl kustomize helmfile; do scripts/tool $$tool >/dev/null || exit; done

browser:
	scripts/need-browser
