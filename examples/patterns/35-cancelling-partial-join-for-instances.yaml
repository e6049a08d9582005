# The first two instances to finish enable the next task, and the others are cancelled.
name: cancelling-partial-join-for-instances
state: {log: {reducer: append}}
nodes:
  work: {signal: work, response: '{"log": ["work"]}'}
  next: {script: '{"log": ["next"]}'}
edges:
  - {from: START, to: [work], route: '[Send("work", {}) for _ in range(4)]'}
  - {from: work, to: next, wait: 2}
