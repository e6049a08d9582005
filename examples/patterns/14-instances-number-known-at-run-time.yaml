# The data says how many instances run, and the next task waits for all.
name: instances-number-known-at-run-time
state: {log: {reducer: append}, count: {}}
nodes:
  work: {script: '{"log": ["work"]}'}
  next: {script: '{"log": ["next"]}'}
edges:
  - {from: START, to: [work], route: '[Send("work", {}) for _ in range(state["count"])]'}
  - {from: work, to: next}
