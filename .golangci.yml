version: "2"
run:
  build-tags: [node, planted]
linters:
  default: standard
  enable: [bodyclose, copyloopvar, depguard, errorlint, gocritic, misspell, nilerr, revive, unconvert, unparam, usestdlibvars, usetesting]
  settings:
    # The package table of docs/architecture.md. A test in docs compares the two.
    depguard:
      rules:
        # The product imports no package of ours that the table lacks. The rules below use these names.
        product:
          list-mode: lax
          files: ["!${config-path}/examples/**", "!${config-path}/bench/**", "!${config-path}/internal/indextest/**"]
          allow:
            - &events github.com/foldgraph/foldgraph/events
            - &leaf github.com/foldgraph/foldgraph/internal/leaf
            - &script github.com/foldgraph/foldgraph/internal/script
            - &govalue github.com/foldgraph/foldgraph/internal/govalue
            - &traceparent github.com/foldgraph/foldgraph/internal/traceparent
            - &graph github.com/foldgraph/foldgraph/graph
            - &fold github.com/foldgraph/foldgraph/fold
            - &link github.com/foldgraph/foldgraph/streams/internal/link
            - &layout github.com/foldgraph/foldgraph/streams/internal/layout
            - &atomicfile github.com/foldgraph/foldgraph/streams/internal/atomicfile
            - &filestore github.com/foldgraph/foldgraph/streams/internal/filestore
            - &embedded github.com/foldgraph/foldgraph/streams/internal/embedded
            - &streams github.com/foldgraph/foldgraph/streams
            - &memory github.com/foldgraph/foldgraph/internal/memory
            - &users github.com/foldgraph/foldgraph/internal/users
            - &limiter github.com/foldgraph/foldgraph/internal/limiter
            - &nodes github.com/foldgraph/foldgraph/nodes
            - &history github.com/foldgraph/foldgraph/internal/history
            - &feed github.com/foldgraph/foldgraph/internal/feed
            - &notice github.com/foldgraph/foldgraph/internal/notice
            - &ledger github.com/foldgraph/foldgraph/internal/ledger
            - &callback github.com/foldgraph/foldgraph/internal/callback
            - &service github.com/foldgraph/foldgraph/internal/service
            - &waker github.com/foldgraph/foldgraph/internal/waker
            - &daemon github.com/foldgraph/foldgraph/internal/daemon
            - &watch github.com/foldgraph/foldgraph/internal/watch
            - &views github.com/foldgraph/foldgraph/internal/views
            - &index github.com/foldgraph/foldgraph/internal/index
            - &sqlite github.com/foldgraph/foldgraph/internal/index/sqlite
            - &backup github.com/foldgraph/foldgraph/internal/backup
            - &audit github.com/foldgraph/foldgraph/internal/audit
            - &report github.com/foldgraph/foldgraph/internal/report
            - &ops github.com/foldgraph/foldgraph/internal/ops
            - &triggers github.com/foldgraph/foldgraph/internal/triggers
            - &metrics github.com/foldgraph/foldgraph/internal/metrics
            - &tracing github.com/foldgraph/foldgraph/internal/tracing
            - &natsapi github.com/foldgraph/foldgraph/internal/natsapi
            - &mesh github.com/foldgraph/foldgraph/internal/mesh
            - &guard github.com/foldgraph/foldgraph/internal/httpapi/guard
            - &httpapi github.com/foldgraph/foldgraph/internal/httpapi
            - &inspector-layout github.com/foldgraph/foldgraph/internal/inspector/layout
            - &inspector github.com/foldgraph/foldgraph/internal/inspector
            - &cli github.com/foldgraph/foldgraph/internal/cli
            - github.com/foldgraph/foldgraph$
          deny:
            - &ours {pkg: github.com/foldgraph/foldgraph, desc: the package table does not allow it}
        events: &row
          list-mode: lax
          files: ["${config-path}/events/*.go"]
          deny: [*ours]
        leaf: {<<: *row, files: ["${config-path}/internal/leaf/*/*.go"], allow: [*leaf]}
        script: {<<: *row, files: ["${config-path}/internal/script/*.go"], allow: [*leaf, *events]}
        govalue: {<<: *row, files: ["${config-path}/internal/govalue/*.go"], allow: [*leaf, *events]}
        traceparent: {<<: *row, files: ["${config-path}/internal/traceparent/*.go"], allow: [*leaf, *events]}
        graph: {<<: *row, files: ["${config-path}/graph/*.go"], allow: [*leaf, *events, *script]}
        fold:
          <<: *row
          files: ["${config-path}/fold/*.go"]
          allow:
            - *events
            - *graph
            - github.com/foldgraph/foldgraph/internal/leaf/memo
            - github.com/foldgraph/foldgraph/internal/leaf/phrase
            - github.com/foldgraph/foldgraph/internal/leaf/refusal
          deny:
            - *ours
            - {pkg: github.com/nats-io, desc: the fold is pure}
            - {pkg: math/rand, desc: the fold is pure}
            - {pkg: crypto/rand, desc: the fold is pure}
            - {pkg: os, desc: the fold is pure}
            - {pkg: net, desc: the fold is pure}
            - {pkg: context, desc: the fold is pure}
        link: {<<: *row, files: ["${config-path}/streams/internal/link/*.go"], allow: [*leaf]}
        layout: {<<: *row, files: ["${config-path}/streams/internal/layout/*.go"], allow: [*leaf, *events, *link]}
        atomicfile: {<<: *row, files: ["${config-path}/streams/internal/atomicfile/*.go"], allow: [*leaf]}
        filestore:
          <<: *row
          files: ["${config-path}/streams/internal/filestore/*.go"]
          allow: [*leaf, *events, *link, *layout, *atomicfile]
        embedded:
          <<: *row
          files: ["${config-path}/streams/internal/embedded/*.go"]
          allow: [*leaf, *events, *link, *layout, *atomicfile, *filestore]
        streams:
          <<: *row
          files: ["${config-path}/streams/*.go"]
          allow: [*leaf, *events, *link, *layout, *filestore, *embedded]
        memory: {<<: *row, files: ["${config-path}/internal/memory/*.go"], allow: [*leaf, *events, *streams]}
        users: {<<: *row, files: ["${config-path}/internal/users/*.go"], allow: [*leaf, *events, *streams]}
        limiter:
          <<: *row
          files: ["${config-path}/internal/limiter/*.go"]
          allow: [*leaf, *events, *graph, *streams]
        nodes:
          <<: *row
          files: ["${config-path}/nodes/*.go"]
          allow: [*leaf, *events, *script, *traceparent, *graph, *streams, *memory]
        history:
          <<: *row
          files: ["${config-path}/internal/history/*.go"]
          allow: [*leaf, *events, *graph, *fold, *streams]
        feed:
          <<: *row
          files: ["${config-path}/internal/feed/*.go"]
          allow: [*leaf, *events, *fold, *streams, *history]
        notice:
          <<: *row
          files: ["${config-path}/internal/notice/*.go"]
          allow: [*leaf, *events, *fold, *streams, *history]
        ledger:
          <<: *row
          files: ["${config-path}/internal/ledger/*.go"]
          allow: [*leaf, *events, *fold, *streams, *users, *history]
        callback: {<<: *row, files: ["${config-path}/internal/callback/*.go"], allow: [*leaf, *events, *fold]}
        service:
          <<: *row
          files: ["${config-path}/internal/service/*.go"]
          allow: [*leaf, *events, *traceparent, *graph, *fold, *streams, *memory, *limiter, *nodes, *history, *notice]
        waker: {<<: *row, files: ["${config-path}/internal/waker/*.go"], allow: [*leaf, *events, *streams, *service]}
        daemon:
          <<: *row
          files: ["${config-path}/internal/daemon/*.go"]
          allow: [*leaf, *events, *graph, *fold, *streams, *history, *notice, *service, *waker]
        watch:
          <<: *row
          files: ["${config-path}/internal/watch/*.go"]
          allow: [*leaf, *events, *fold, *streams, *history]
        views:
          <<: *row
          files: ["${config-path}/internal/views/*.go"]
          allow: [*leaf, *events, *graph, *fold, *streams, *history, *watch]
          deny: [*ours, {pkg: github.com/nats-io, desc: it also reads a file}]
        index:
          <<: *row
          files: ["${config-path}/internal/index/*.go"]
          allow: [*leaf, *events, *fold, *streams, *history, *feed, *views]
        sqlite:
          <<: *row
          files: ["${config-path}/internal/index/sqlite/*.go"]
          allow: [*leaf, *events, *streams, *feed, *views, *index]
        postgres:
          <<: *row
          files: ["${config-path}/internal/index/postgres/*.go"]
          allow: [*leaf, *events, *feed, *index]
        audit:
          <<: *row
          files: ["${config-path}/internal/audit/*.go"]
          allow: [*leaf, *events, *graph, *fold, *streams, *history, *ledger, *views]
          deny: [*ours, {pkg: github.com/nats-io, desc: it also reads a file}]
        report:
          <<: *row
          files: ["${config-path}/internal/report/*.go"]
          allow: [*leaf, *events, *fold, *ledger, *views, *audit]
        backup:
          <<: *row
          files: ["${config-path}/internal/backup/*.go"]
          allow: [*leaf, *events, *streams]
        ops:
          <<: *row
          files: ["${config-path}/internal/ops/*.go"]
          allow: [*leaf, *events, *graph, *fold, *streams, *memory, *users, *nodes, *history, *feed, *notice, *ledger,
            *callback, *service, *watch, *views, *index, *audit, *backup]
        triggers:
          <<: *row
          files: ["${config-path}/internal/triggers/*.go"]
          allow: [*leaf, *events, *script, *traceparent, *graph, *streams, *ops]
        metrics:
          <<: *row
          files: ["${config-path}/internal/metrics/*.go"]
          allow: [*leaf, *events, *fold, *ledger, *service]
        tracing:
          <<: *row
          files: ["${config-path}/internal/tracing/*.go"]
          allow: [*leaf, *events, *traceparent, *fold]
        natsapi:
          <<: *row
          files: ["${config-path}/internal/natsapi/*.go"]
          allow: [*leaf, *events, *traceparent, *memory, *notice, *ops]
        mesh:
          <<: *row
          files: ["${config-path}/internal/mesh/*.go"]
          allow: [*leaf, *daemon, *ops, *triggers, *natsapi]
        guard: {<<: *row, files: ["${config-path}/internal/httpapi/guard/*.go"], allow: [*leaf, *ops]}
        httpapi:
          <<: *row
          files: ["${config-path}/internal/httpapi/*.go"]
          allow: [*leaf, *events, *traceparent, *graph, *fold, *memory, *watch, *views, *ops, *guard]
        inspector-layout: {<<: *row, files: ["${config-path}/internal/inspector/layout/*.go"], allow: [*leaf]}
        inspector:
          <<: *row
          files: ["${config-path}/internal/inspector/*.go"]
          allow: [*leaf, *events, *graph, *fold, *views, *ops, *guard, *inspector-layout]
        fronts:
          list-mode: lax
          files:
            - ${config-path}/internal/cli/*.go
            - ${config-path}/cmd/*/*.go
            - ${config-path}/*.go
            - ${config-path}/sqliteindex/*.go
            - ${config-path}/foldgraphtest/*.go
          deny:
            - {pkg: *service, desc: a front calls package ops}
            - {pkg: *history, desc: a front calls package ops}
        jetstream:
          list-mode: lax
          files: ["!${config-path}/streams/**", "!${config-path}/examples/**", "!${config-path}/bench/**", "!${config-path}/internal/*test/**"]
          deny:
            - {pkg: github.com/nats-io/nats.go/jetstream, desc: only package streams knows JetStream}
    misspell:
      ignore-rules: [cancelled, cancelling]
  exclusions:
    presets: [std-error-handling]
    rules:
      # A test may import any package.
      - {path: _test\.go, linters: [depguard]}
      # A test helper names its thread or queue, so that the test reads whole.
      - {path: _test\.go, linters: [unparam], text: always receives}
      # The manual's snippets name their parameters, for the reader.
      - {path: docs/example_test\.go, linters: [revive], text: unused-parameter}
formatters:
  enable: [gofmt, goimports]
issues:
  max-issues-per-linter: 0
  max-same-issues: 0
