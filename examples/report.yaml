# Map-reduce. Each topic gets its own worker, three look-ups run beside them, and
# aggregate sees all that they wrote.
#
#   engine run examples/report.yaml --thread t1 --input '{"topics": ["a", "b"]}'
#   replay history t1
name: report
description: Work on each topic, and look up stock, price and compliance, all in parallel.

state:
  topics: {type: list, default: []}
  topic: {type: string, description: One worker's topic.}
  results: {type: list, reducer: append}
  checks: {type: object, reducer: merge}
  summary: {type: string}

nodes:
  worker:
    writes: [results]
    script: |
      return {"results": ["ok:" + state["topic"]]}

  # In a real graph these would be http or queue nodes.
  stock:
    writes: [checks]
    script: |
      return {"checks": {"stock": 12}}
  price:
    writes: [checks]
    script: |
      return {"checks": {"price": 19.5}}
  compliance:
    writes: [checks]
    script: |
      return {"checks": {"compliance": "passed"}}

  aggregate:
    writes: [summary]
    script: |
      return {"summary": ",".join(sorted(state["results"]))}

edges:
  - from: START
    to: [worker]
    route: |
      return [Send("worker", {"topic": t}) for t in state["topics"]]
  - {from: START, to: [stock, price, compliance]}
  - {from: [worker, stock, price, compliance], to: aggregate, wait: taken}
  - {from: aggregate, to: END}
