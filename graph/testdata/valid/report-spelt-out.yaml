# The graph of report.yaml, with every choice of spelling made the other way.
---
edges:
  - {to: 工人, from: [__start__], route: 'return [Send("工人", {"topic": t}) for t in state["topics"]]'}
  - {from: 工人, to: [aggregate]}
  - {from: aggregate, to: __end__}  # optional
nodes:
  aggregate:
    <<: &patient
      retry: &thrice {backoff: 1m30s, attempts: 3}
      defer: true
    defer: false
    goto: []
    script: >-
      return {"summary":
      ",".join(sorted(state["结果"]))}
  "工人":
    script: "found = \"ok/\" + state[\"topic\"]\nreturn {\"结果\": [found]}\n\n"
    writes: 结果
    retry: *thrice
state:
  summary: {type: string, reducer: null}
  结果: {type: list, reducer: append, default: []}
  topics: {type: list}
max_steps: 10000
interrupt_before: []
triggers:
description: "Looks up each topic, then sums up. \U0001F600"
name: 报告
---
