version: "2"

linters:
  default: standard
  enable:
    - bodyclose
    - copyloopvar
    - depguard
    - durationcheck
    - errorlint
    - gocheckcompilerdirectives
    - nilnesserr
    - nolintlint
    - unconvert
    - usestdlibvars
    - wastedassign
  settings:
    depguard:
      # Each folder of internal/ imports only those that come before it in docs/architecture.md. Tests may import any.
      rules:
        before-telemetry:
          files: ["**/internal/task/**", "!$test"]
          deny: [{pkg: github.com/onceward/onceward/internal/telemetry, desc: it comes later in the order of imports}]
        before-store:
          files: ["**/internal/task/**", "**/internal/telemetry/**", "!$test"]
          deny: [{pkg: github.com/onceward/onceward/internal/store, desc: it comes later in the order of imports}]
        before-wire:
          files: ["**/internal/task/**", "**/internal/telemetry/**", "**/internal/store/**", "!$test"]
          deny: [{pkg: github.com/onceward/onceward/internal/wire, desc: it comes later in the order of imports}]
        before-engine:
          files: ["**/internal/task/**", "**/internal/telemetry/**", "**/internal/store/**", "**/internal/wire/**", "!$test"]
          deny: [{pkg: github.com/onceward/onceward/internal/engine, desc: it comes later in the order of imports}]
        before-webhook:
          files: ["**/internal/task/**", "**/internal/telemetry/**", "**/internal/store/**", "**/internal/wire/**", "**/internal/engine/**", "!$test"]
          deny: [{pkg: github.com/onceward/onceward/internal/webhook, desc: it comes later in the order of imports}]
        before-api:
          files: ["**/internal/task/**", "**/internal/telemetry/**", "**/internal/store/**", "**/internal/wire/**", "**/internal/engine/**", "**/internal/webhook/**", "!$test"]
          deny: [{pkg: github.com/onceward/onceward/internal/api, desc: it comes later in the order of imports}]
        before-lambda:
          files: ["**/internal/task/**", "**/internal/telemetry/**", "**/internal/store/**", "**/internal/wire/**", "**/internal/engine/**", "**/internal/webhook/**", "**/internal/api/**", "!$test"]
          deny: [{pkg: github.com/onceward/onceward/internal/lambda, desc: it comes later in the order of imports}]
        before-operator:
          files: ["**/internal/task/**", "**/internal/telemetry/**", "**/internal/store/**", "**/internal/wire/**", "**/internal/engine/**", "**/internal/webhook/**", "**/internal/api/**", "**/internal/lambda/**", "!$test"]
          deny: [{pkg: github.com/onceward/onceward/internal/operator, desc: it comes later in the order of imports}]
        before-dev:
          files: ["**/internal/task/**", "**/internal/telemetry/**", "**/internal/store/**", "**/internal/wire/**", "**/internal/engine/**", "**/internal/webhook/**", "**/internal/api/**", "**/internal/lambda/**", "**/internal/operator/**", "!$test"]
          deny: [{pkg: github.com/onceward/onceward/internal/dev, desc: it comes later in the order of imports}]
        before-cli:
          files: ["**/internal/task/**", "**/internal/telemetry/**", "**/internal/store/**", "**/internal/wire/**", "**/internal/engine/**", "**/internal/webhook/**", "**/internal/api/**", "**/internal/lambda/**", "**/internal/operator/**", "**/internal/dev/**", "!$test"]
          deny: [{pkg: github.com/onceward/onceward/internal/cli, desc: it comes later in the order of imports}]
        product:
          files: ["**/internal/**", "**/pkg/**", "**/cmd/**", "**/functions/**", "**/examples/**", "!**/internal/testkit/**", "!$test"]
          deny:
            - {pkg: github.com/onceward/onceward/internal/testkit, desc: only tests import it}
            - {pkg: github.com/onceward/onceward/test/, desc: only tests import it}
    errorlint:
      # %v is how a cause is kept out of an error's chain on purpose.
      errorf: false
    nolintlint:
      require-explanation: true
      require-specific: true
    staticcheck:
      # ST1005: errors that people read are sentences. QF: matters of taste.
      checks: [all, -ST1000, -ST1003, -ST1005, -ST1020, -ST1021, -ST1022, -QF*]
  exclusions:
    presets:
      - std-error-handling
    rules:
      - path: _test\.go
        linters: [bodyclose]

formatters:
  enable:
    - gofmt

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
