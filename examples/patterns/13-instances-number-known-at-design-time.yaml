# A fixed number of instances run, and the next task waits for all.
name: instances-number-known-at-design-time
state: {log: {reducer: append}}
nodes:
  work: {signal: work, response: '{"log": ["work"]}'}
  next: {script: '{"log": ["next"]}'}
edges:
  - {from: START, to: [work], route: '[Send("work", {}) for _ in range(2)]'}
  - {from: work, to: next}
