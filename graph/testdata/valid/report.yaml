name: 报告
description: |
  Looks up each topic, then sums up. 😀
state:
  topics: {type: list}
  结果: {type: list, reducer: append}
  summary: {type: string}
nodes:
  工人:
    writes: [结果]
    retry: {attempts: 3, backoff: 90s}
    script: |
      found = "ok/" + state["topic"]
      return {"结果": [found]}
  aggregate:
    retry: {attempts: 3, backoff: 90s}
    script: |
      return {"summary": ",".join(sorted(state["结果"]))}
edges:
  - from: START
    to: [工人]
    route: |
      return [Send("工人", {"topic": t}) for t in state["topics"]]
  - {from: 工人, to: aggregate}
  - {from: aggregate, to: END}
