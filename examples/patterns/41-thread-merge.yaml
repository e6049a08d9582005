# Several threads of control in one branch become one.
name: thread-merge
state: {log: {reducer: append}}
nodes:
  work: {signal: work, response: '{"log": ["work"]}'}
  next: {script: '{"log": ["next"]}'}
edges:
  - {from: START, to: [work], route: '[Send("work", {}) for _ in range(3)]'}
  - {from: work, to: next}
