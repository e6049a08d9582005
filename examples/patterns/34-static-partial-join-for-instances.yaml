# The first two instances to finish enable the next task. The third finishes, and is ignored. The three instances work
# outside the graph, and each reports with the signal "reply".
name: static-partial-join-for-instances
state: {log: {reducer: append}}
nodes:
  first: {signal: reply, response: '{"log": ["first"]}'}
  next: {script: '{"log": ["next"]}'}
  rest: {signal: reply, response: '{"log": ["rest"]}'}
edges:
  - {from: START, to: [first], route: '[Send("first", {}) for _ in range(2)]'}
  - {from: first, to: next}
  - {from: next, to: [rest], route: '[Send("rest", {}) for _ in range(1)]'}
