name: research
state:
  question: {type: string}
  pages: {type: integer, default: 3}
  source: {type: integer}
  findings: {type: list, reducer: append}
  tokens: {type: integer, reducer: sum}
  draft: {type: object}
  checked: {type: boolean}
  approval: {}
nodes:
  plan:
    script: '{"tokens": 412}'
  search:
    retry: {attempts: 3, backoff: 1ms}
    script: |
      if state["source"] == 2 and task.attempt < 3:
          fail("429 Too Many Requests")
      return {"findings": ["source %d" % state["source"]], "tokens": 90}
  recall:
    script: '{"tokens": 38}'
  write:
    script: |
      round = state.get("draft", {"round": 0})["round"] + 1
      return {"draft": {"title": "Tidal power in 2030", "round": round, "words": 1400 - 180 * round}, "tokens": 2210}
  check:
    graph: check.yaml
  review:
    goto: [publish, write]
    script: |
      answer = interrupt({"question": "Publish this draft?", "title": state["draft"]["title"]}, expires="24h", default=False)
      return Command(update={"approval": answer}, goto="publish" if answer else "write")
  publish:
    script: None
edges:
  - {from: START, to: plan}
  - {from: plan, to: [search], route: '[Send("search", {"source": n}) for n in range(state["pages"])]'}
  - {from: plan, to: recall}
  - {from: [search, recall], to: write}
  - {from: write, to: check}
  - {from: check, to: review}
  - {from: publish, to: END}
