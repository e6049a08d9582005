# The first branch to finish enables the next task. The others finish, and are ignored. The three branches work
# outside the graph, and each reports with the signal "reply".
name: structured-discriminator
state: {log: {reducer: append}}
nodes:
  first: {signal: reply, response: '{"log": ["first"]}'}
  next: {script: '{"log": ["next"]}'}
  rest: {signal: reply, response: '{"log": ["rest"]}'}
edges:
  - {from: START, to: [first], route: '[Send("first", {}) for _ in range(1)]'}
  - {from: first, to: next}
  - {from: next, to: [rest], route: '[Send("rest", {}) for _ in range(2)]'}
