# The first two branches to finish enable the next task. The third finishes, and is ignored. The three branches work
# outside the graph, and each reports with the signal "reply".
name: structured-partial-join
state: {log: {reducer: append}}
nodes:
  first: {signal: reply, response: '{"log": ["first"]}'}
  next: {script: '{"log": ["next"]}'}
  rest: {signal: reply, response: '{"log": ["rest"]}'}
edges:
  - {from: START, to: [first], route: '[Send("first", {}) for _ in range(2)]'}
  - {from: first, to: next}
  - {from: next, to: [rest], route: '[Send("rest", {}) for _ in range(1)]'}
