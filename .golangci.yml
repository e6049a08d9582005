version: "2"
run:
  timeout: 10m
  build-tags: [node, planted]
linters:
  default: standard
  enable: [bodyclose, copyloopvar, depguard, errorlint, gocritic, misspell, nilerr, revive, unconvert, unparam, usestdlibvars, usetesting]
  settings:
    # The import table of docs/architecture.md.
    depguard:
      rules:
        events:
          list-mode: lax
          files: ["${config-path}/events/*.go", "!$test"]
          deny:
            - {pkg: github.com/foldgraph/foldgraph, desc: the import table does not allow it}
        leaf:
          list-mode: lax
          files: ["${config-path}/internal/leaf/*/*.go", "!$test"]
          allow:
            - github.com/foldgraph/foldgraph/internal/leaf
          deny:
            - {pkg: github.com/foldgraph/foldgraph, desc: the import table does not allow it}
        fold:
          list-mode: lax
          files: ["${config-path}/fold/*.go", "!$test"]
          allow:
            - github.com/foldgraph/foldgraph/internal/leaf/memo
            - github.com/foldgraph/foldgraph/internal/leaf/phrase
            - github.com/foldgraph/foldgraph/internal/leaf/refusal
            - github.com/foldgraph/foldgraph/events
            - github.com/foldgraph/foldgraph/graph
          deny:
            - {pkg: github.com/foldgraph/foldgraph, desc: the import table does not allow it}
            - {pkg: github.com/nats-io, desc: the fold is pure}
            - {pkg: math/rand, desc: the fold is pure}
            - {pkg: crypto/rand, desc: the fold is pure}
            - {pkg: os, desc: the fold is pure}
            - {pkg: net, desc: the fold is pure}
            - {pkg: context, desc: the fold is pure}
        link:
          list-mode: lax
          files: ["${config-path}/streams/internal/link/*.go", "!$test"]
          allow:
            - github.com/foldgraph/foldgraph/internal/leaf
          deny:
            - {pkg: github.com/foldgraph/foldgraph, desc: the import table does not allow it}
        layout:
          list-mode: lax
          files: ["${config-path}/streams/internal/layout/*.go", "!$test"]
          allow:
            - github.com/foldgraph/foldgraph/internal/leaf
            - github.com/foldgraph/foldgraph/events
            - github.com/foldgraph/foldgraph/streams/internal/link
          deny:
            - {pkg: github.com/foldgraph/foldgraph, desc: the import table does not allow it}
        atomicfile:
          list-mode: lax
          files: ["${config-path}/streams/internal/atomicfile/*.go", "!$test"]
          deny:
            - {pkg: github.com/foldgraph/foldgraph, desc: the import table does not allow it}
        filestore:
          list-mode: lax
          files: ["${config-path}/streams/internal/filestore/*.go", "!$test"]
          allow:
            - github.com/foldgraph/foldgraph/internal/leaf
            - github.com/foldgraph/foldgraph/events
            - github.com/foldgraph/foldgraph/streams/internal/link
            - github.com/foldgraph/foldgraph/streams/internal/layout
            - github.com/foldgraph/foldgraph/streams/internal/atomicfile
          deny:
            - {pkg: github.com/foldgraph/foldgraph, desc: the import table does not allow it}
        embedded:
          list-mode: lax
          files: ["${config-path}/streams/internal/embedded/*.go", "!$test"]
          allow:
            - github.com/foldgraph/foldgraph/internal/leaf
            - github.com/foldgraph/foldgraph/events
            - github.com/foldgraph/foldgraph/streams/internal/link
            - github.com/foldgraph/foldgraph/streams/internal/layout
            - github.com/foldgraph/foldgraph/streams/internal/atomicfile
            - github.com/foldgraph/foldgraph/streams/internal/filestore
          deny:
            - {pkg: github.com/foldgraph/foldgraph, desc: the import table does not allow it}
        streams:
          list-mode: lax
          files: ["${config-path}/streams/*.go", "!$test"]
          allow:
            - github.com/foldgraph/foldgraph/internal/leaf
            - github.com/foldgraph/foldgraph/events
            - github.com/foldgraph/foldgraph/streams/internal
          deny:
            - {pkg: github.com/foldgraph/foldgraph, desc: the import table does not allow it}
        nodes:
          list-mode: lax
          files: ["${config-path}/nodes/*.go", "!$test"]
          allow:
            - github.com/foldgraph/foldgraph/internal/leaf
            - github.com/foldgraph/foldgraph/events
            - github.com/foldgraph/foldgraph/graph
            - github.com/foldgraph/foldgraph/streams
            - github.com/foldgraph/foldgraph/internal/memory
            - github.com/foldgraph/foldgraph/internal/script
            - github.com/foldgraph/foldgraph/internal/traceparent
          deny:
            - {pkg: github.com/foldgraph/foldgraph, desc: the import table does not allow it}
        graph:
          list-mode: lax
          files: ["${config-path}/graph/*.go", "!$test"]
          allow:
            - github.com/foldgraph/foldgraph/internal/leaf
            - github.com/foldgraph/foldgraph/events
            - github.com/foldgraph/foldgraph/internal/script
          deny:
            - {pkg: github.com/foldgraph/foldgraph, desc: the import table does not allow it}
        memory:
          list-mode: lax
          files: ["${config-path}/internal/memory/*.go", "!$test"]
          allow:
            - github.com/foldgraph/foldgraph/internal/leaf
            - github.com/foldgraph/foldgraph/events
            - github.com/foldgraph/foldgraph/streams
          deny:
            - {pkg: github.com/foldgraph/foldgraph, desc: the import table does not allow it}
        script:
          list-mode: lax
          files: ["${config-path}/internal/script/*.go", "!$test"]
          allow:
            - github.com/foldgraph/foldgraph/internal/leaf
            - github.com/foldgraph/foldgraph/events
          deny:
            - {pkg: github.com/foldgraph/foldgraph, desc: the import table does not allow it}
        history:
          list-mode: lax
          files: ["${config-path}/internal/history/*.go", "!$test"]
          allow:
            - github.com/foldgraph/foldgraph/internal/leaf
            - github.com/foldgraph/foldgraph/events
            - github.com/foldgraph/foldgraph/fold
            - github.com/foldgraph/foldgraph/graph
            - github.com/foldgraph/foldgraph/streams
          deny:
            - {pkg: github.com/foldgraph/foldgraph, desc: the import table does not allow it}
        views:
          list-mode: lax
          files: ["${config-path}/internal/views/*.go", "!$test"]
          allow:
            - github.com/foldgraph/foldgraph/internal/leaf
            - github.com/foldgraph/foldgraph/events
            - github.com/foldgraph/foldgraph/fold
            - github.com/foldgraph/foldgraph/graph
            - github.com/foldgraph/foldgraph/streams
            - github.com/foldgraph/foldgraph/internal/history
            - github.com/foldgraph/foldgraph/internal/watch
          deny:
            - {pkg: github.com/foldgraph/foldgraph, desc: the import table does not allow it}
            - {pkg: github.com/nats-io, desc: it also reads a file}
        ledger:
          list-mode: lax
          files: ["${config-path}/internal/ledger/*.go", "!$test"]
          allow:
            - github.com/foldgraph/foldgraph/internal/leaf
            - github.com/foldgraph/foldgraph/events
            - github.com/foldgraph/foldgraph/fold
            - github.com/foldgraph/foldgraph/streams
            - github.com/foldgraph/foldgraph/internal/history
            - github.com/foldgraph/foldgraph/internal/users
          deny:
            - {pkg: github.com/foldgraph/foldgraph, desc: the import table does not allow it}
        audit:
          list-mode: lax
          files: ["${config-path}/internal/audit/*.go", "!$test"]
          allow:
            - github.com/foldgraph/foldgraph/internal/leaf
            - github.com/foldgraph/foldgraph/events
            - github.com/foldgraph/foldgraph/fold
            - github.com/foldgraph/foldgraph/graph
            - github.com/foldgraph/foldgraph/streams
            - github.com/foldgraph/foldgraph/internal/history
            - github.com/foldgraph/foldgraph/internal/ledger
            - github.com/foldgraph/foldgraph/internal/views
          deny:
            - {pkg: github.com/foldgraph/foldgraph, desc: the import table does not allow it}
            - {pkg: github.com/nats-io, desc: it also reads a file}
        service:
          list-mode: lax
          files: ["${config-path}/internal/service/*.go", "!$test"]
          allow:
            - github.com/foldgraph/foldgraph/internal/leaf
            - github.com/foldgraph/foldgraph/events
            - github.com/foldgraph/foldgraph/fold
            - github.com/foldgraph/foldgraph/graph
            - github.com/foldgraph/foldgraph/streams
            - github.com/foldgraph/foldgraph/nodes
            - github.com/foldgraph/foldgraph/internal/memory
            - github.com/foldgraph/foldgraph/internal/history
            - github.com/foldgraph/foldgraph/internal/traceparent
            - github.com/foldgraph/foldgraph/internal/notice
          deny:
            - {pkg: github.com/foldgraph/foldgraph, desc: the import table does not allow it}
        notice:
          list-mode: lax
          files: ["${config-path}/internal/notice/*.go", "!$test"]
          allow:
            - github.com/foldgraph/foldgraph/internal/leaf
            - github.com/foldgraph/foldgraph/events
            - github.com/foldgraph/foldgraph/fold
            - github.com/foldgraph/foldgraph/streams
            - github.com/foldgraph/foldgraph/internal/history
          deny:
            - {pkg: github.com/foldgraph/foldgraph, desc: the import table does not allow it}
        waker:
          list-mode: lax
          files: ["${config-path}/internal/waker/*.go", "!$test"]
          allow:
            - github.com/foldgraph/foldgraph/internal/leaf
            - github.com/foldgraph/foldgraph/events
            - github.com/foldgraph/foldgraph/streams
            - github.com/foldgraph/foldgraph/internal/service
          deny:
            - {pkg: github.com/foldgraph/foldgraph, desc: the import table does not allow it}
        daemon:
          list-mode: lax
          files: ["${config-path}/internal/daemon/*.go", "!$test"]
          allow:
            - github.com/foldgraph/foldgraph/internal/leaf
            - github.com/foldgraph/foldgraph/events
            - github.com/foldgraph/foldgraph/graph
            - github.com/foldgraph/foldgraph/streams
            - github.com/foldgraph/foldgraph/internal/history
            - github.com/foldgraph/foldgraph/internal/notice
            - github.com/foldgraph/foldgraph/internal/service
            - github.com/foldgraph/foldgraph/internal/waker
          deny:
            - {pkg: github.com/foldgraph/foldgraph, desc: the import table does not allow it}
        triggers:
          list-mode: lax
          files: ["${config-path}/internal/triggers/*.go", "!$test"]
          allow:
            - github.com/foldgraph/foldgraph/internal/leaf
            - github.com/foldgraph/foldgraph/events
            - github.com/foldgraph/foldgraph/graph
            - github.com/foldgraph/foldgraph/streams
            - github.com/foldgraph/foldgraph/internal/ops
            - github.com/foldgraph/foldgraph/internal/script
            - github.com/foldgraph/foldgraph/internal/traceparent
          deny:
            - {pkg: github.com/foldgraph/foldgraph, desc: the import table does not allow it}
        jetstream:
          list-mode: lax
          files: ["!$test", "!${config-path}/streams/**", "!${config-path}/examples/**", "!${config-path}/internal/*test/**"]
          deny:
            - {pkg: github.com/nats-io/nats.go/jetstream, desc: only package streams knows JetStream}
        ops:
          list-mode: lax
          files: ["${config-path}/internal/ops/*.go", "!$test"]
          allow:
            - github.com/foldgraph/foldgraph/internal/leaf
            - github.com/foldgraph/foldgraph/events
            - github.com/foldgraph/foldgraph/graph
            - github.com/foldgraph/foldgraph/fold
            - github.com/foldgraph/foldgraph/streams
            - github.com/foldgraph/foldgraph/nodes
            - github.com/foldgraph/foldgraph/internal/memory
            - github.com/foldgraph/foldgraph/internal/history
            - github.com/foldgraph/foldgraph/internal/notice
            - github.com/foldgraph/foldgraph/internal/service
            - github.com/foldgraph/foldgraph/internal/users
            - github.com/foldgraph/foldgraph/internal/ledger
            - github.com/foldgraph/foldgraph/internal/views
            - github.com/foldgraph/foldgraph/internal/audit
            - github.com/foldgraph/foldgraph/internal/watch
          deny:
            - {pkg: github.com/foldgraph/foldgraph, desc: the import table does not allow it}
        users:
          list-mode: lax
          files: ["${config-path}/internal/users/*.go", "!$test"]
          allow:
            - github.com/foldgraph/foldgraph/internal/leaf
            - github.com/foldgraph/foldgraph/events
            - github.com/foldgraph/foldgraph/streams
          deny:
            - {pkg: github.com/foldgraph/foldgraph, desc: the import table does not allow it}
        watch:
          list-mode: lax
          files: ["${config-path}/internal/watch/*.go", "!$test"]
          allow:
            - github.com/foldgraph/foldgraph/internal/leaf
            - github.com/foldgraph/foldgraph/events
            - github.com/foldgraph/foldgraph/fold
            - github.com/foldgraph/foldgraph/streams
            - github.com/foldgraph/foldgraph/internal/history
          deny:
            - {pkg: github.com/foldgraph/foldgraph, desc: the import table does not allow it}
        mesh:
          list-mode: lax
          files: ["${config-path}/internal/mesh/*.go", "!$test"]
          allow:
            - github.com/foldgraph/foldgraph/internal/leaf
            - github.com/foldgraph/foldgraph/internal/ops
            - github.com/foldgraph/foldgraph/internal/daemon
            - github.com/foldgraph/foldgraph/internal/triggers
            - github.com/foldgraph/foldgraph/internal/natsapi
          deny:
            - {pkg: github.com/foldgraph/foldgraph, desc: the import table does not allow it}
        values:
          list-mode: lax
          files: ["${config-path}/internal/govalue/*.go", "${config-path}/internal/traceparent/*.go", "!$test"]
          allow:
            - github.com/foldgraph/foldgraph/internal/leaf
            - github.com/foldgraph/foldgraph/events
          deny:
            - {pkg: github.com/foldgraph/foldgraph, desc: the import table does not allow it}
        observers:
          list-mode: lax
          files: ["${config-path}/internal/metrics/*.go", "${config-path}/internal/tracing/*.go", "!$test"]
          allow:
            - github.com/foldgraph/foldgraph/internal/leaf
            - github.com/foldgraph/foldgraph/events
            - github.com/foldgraph/foldgraph/fold
            - github.com/foldgraph/foldgraph/internal/service
            - github.com/foldgraph/foldgraph/internal/ledger
            - github.com/foldgraph/foldgraph/internal/traceparent
          deny:
            - {pkg: github.com/foldgraph/foldgraph, desc: the import table does not allow it}
        natsapi:
          list-mode: lax
          files: ["${config-path}/internal/natsapi/*.go", "!$test"]
          allow:
            - github.com/foldgraph/foldgraph/internal/leaf
            - github.com/foldgraph/foldgraph/events
            - github.com/foldgraph/foldgraph/internal/ops
            - github.com/foldgraph/foldgraph/internal/memory
            - github.com/foldgraph/foldgraph/internal/notice
            - github.com/foldgraph/foldgraph/internal/traceparent
          deny:
            - {pkg: github.com/foldgraph/foldgraph, desc: the import table does not allow it}
        fronts:
          list-mode: lax
          files: ["${config-path}/*.go", "${config-path}/foldgraphtest/*.go", "${config-path}/cmd/*/*.go", "${config-path}/internal/cli/*.go", "!$test"]
          deny:
            - {pkg: github.com/foldgraph/foldgraph/internal/service, desc: a front calls package ops}
            - {pkg: github.com/foldgraph/foldgraph/internal/history, desc: a front calls package ops}
        http:
          list-mode: lax
          files: ["${config-path}/internal/httpapi/*.go", "${config-path}/internal/inspector/*.go", "!$test"]
          allow:
            - github.com/foldgraph/foldgraph/internal/leaf
            - github.com/foldgraph/foldgraph/events
            - github.com/foldgraph/foldgraph/graph
            - github.com/foldgraph/foldgraph/fold
            - github.com/foldgraph/foldgraph/internal/ops
            - github.com/foldgraph/foldgraph/internal/views
            - github.com/foldgraph/foldgraph/internal/watch
            - github.com/foldgraph/foldgraph/internal/memory
            - github.com/foldgraph/foldgraph/internal/traceparent
            - github.com/foldgraph/foldgraph/internal/httpapi/guard
            - github.com/foldgraph/foldgraph/internal/inspector/layout
          deny:
            - {pkg: github.com/foldgraph/foldgraph, desc: the import table does not allow it}
    misspell:
      ignore-rules: [cancelled, cancelling]
  exclusions:
    presets: [std-error-handling]
    rules:
      # A test helper names its thread or queue, so that the test reads whole.
      - {path: _test\.go, linters: [unparam], text: always receives}
      # The manual's snippets name their parameters, for the reader.
      - {path: docs/example_test\.go, linters: [revive], text: unused-parameter}
formatters:
  enable: [gofmt, goimports]
issues:
  max-issues-per-linter: 0
  max-same-issues: 0
