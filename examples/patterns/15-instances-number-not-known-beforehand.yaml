# Instances are added while others run, and the next task waits for all. Here each may ask for more.
name: instances-number-not-known-beforehand
state: {log: {reducer: append}, more: {reducer: last}}
nodes:
  work: {signal: work, response: '{"log": ["work"], "more": reply}'}
  next: {script: '{"log": ["next"]}', defer: true}
edges:
  - {from: START, to: [work, next]}
  - {from: work, to: [work], route: '[Send("work", {}) for _ in range(state["more"])]'}
