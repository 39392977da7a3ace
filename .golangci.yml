version: "2"
run:
  tests: true
linters:
  default: standard
  enable:
    - bodyclose
    - copyloopvar
    - depguard
    - durationcheck
    - errorlint
    - gocognit
    - lll
    - misspell
    - nilerr
    - revive
    - unconvert
    - usestdlibvars
  settings:
    gocognit:
      min-complexity: 20
    lll:
      line-length: 120
    misspell:
      ignore-rules: [cancelled, behaviour]
    depguard:
      rules:
        testing-only-in-tests:
          files: ["!$test", "!**/kubetest/*.go"]
          deny:
            - pkg: testing$
              desc: only tests import testing
  exclusions:
    presets: [std-error-handling]
formatters:
  enable: [gofmt]
issues:
  max-issues-per-linter: 0
  max-same-issues: 0
