# A condition says when enough instances have finished. They work outside the graph, and report by signal.
name: dynamic-partial-join-for-instances
state: {log: {reducer: append}, total: {reducer: sum}}
nodes:
  collect: {signal: reply, response: '{"log": ["collect"], "total": reply}'}
  next: {script: '{"log": ["next"]}'}
edges:
  - {from: START, to: collect}
  - {from: collect, to: [collect, next], route: '"next" if state["total"] >= 10 else "collect"'}
