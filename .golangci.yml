version: "2"
run:
  build-tags: [interop]
  timeout: 20m
linters:
  default: standard
  enable:
    - bodyclose
    - copyloopvar
    - durationcheck
    - errorlint
    - gocritic
    - gocyclo
    - lll
    - misspell
    - nilerr
    - nolintlint
    - revive
    - unconvert
    - unparam
    - usestdlibvars
    - wastedassign
  settings:
    errcheck:
      # A failed write to a terminal or a log has nowhere to be reported.
      exclude-functions: [fmt.Fprint, fmt.Fprintf, fmt.Fprintln]
    gocyclo:
      min-complexity: 22
    lll:
      line-length: 140
    misspell:
      ignore-rules: [cancelled, cancelling]
    nolintlint:
      require-explanation: true
      require-specific: true
  exclusions:
    rules:
      # Tests hold whole command lines and stored records, which are easier to compare unbroken.
      - {path: _test\.go, linters: [lll]}
formatters:
  enable: [gofmt, goimports]
  settings:
    goimports:
      local-prefixes: [rollcall]
issues:
  max-issues-per-linter: 0
  max-same-issues: 0
