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
          files: ["!$test"]
          deny:
            - pkg: testing$
              desc: only tests import testing
  exclusions:
    presets: [std-error-handling]
    rules:
      # These packages predate the two linters. Take one off the list once it passes, and add none.
      - linters: [gocognit, lll]
        path: "^(\
          [^/]+|e2e/[^/]+|(e2e/(browser|cluster)|cmd|clusters|results|scenarios|traffic)/.+|\
          internal/(check/(lint|sqlschema|state)|kube/(observe|podexec)|load/(agent|agentimage|agentjob|probes)|\
          goimage|report|spoiler|starter|suggest)/.+)$"
formatters:
  enable: [gofmt]
issues:
  max-issues-per-linter: 0
  max-same-issues: 0
