version: "2"
run:
  tests: true
linters:
  default: standard
  enable: [errorlint, misspell, nolintlint, revive, unconvert, unparam]
  settings:
    misspell:
      locale: UK
      mode: restricted
      ignore-rules: [color, finalize, finalizes, finalized, synchronize, license, serialize]
  exclusions:
    presets: [std-error-handling]
formatters:
  enable: [gofmt]
issues:
  max-issues-per-linter: 0
  max-same-issues: 0
