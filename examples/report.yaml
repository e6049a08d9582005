# Map-reduce. Each topic is looked up by a worker of its own, all in parallel, and
# aggregate runs once, on all that they wrote.
#
#   engine run examples/report.yaml --thread t1 --input '{"topics": ["stock", "price", "compliance"]}'
#   replay history t1
name: report

state:
  topics: {type: list, default: []}
  topic: {type: string, description: One worker's topic.}
  results: {type: list, reducer: append}
  summary: {type: string}

nodes:
  # In a real graph this would be an http, service or queue node.
  worker:
    writes: [results]
    script: |
      return {"results": ["ok:" + state["topic"]]}

  aggregate:
    writes: [summary]
    script: |
      return {"summary": ",".join(sorted(state["results"]))}

edges:
  - from: START
    to: [worker, aggregate]
    route: |
      return [Send("worker", {"topic": t}) for t in state["topics"]] or "aggregate"
  - {from: worker, to: aggregate}
  - {from: aggregate, to: END}
