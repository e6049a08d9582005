# The next task waits for every branch, however long each is.
name: synchronization
state: {log: {reducer: append}}
nodes:
  a: {script: '{"log": ["a"]}'}
  b1: {script: '{"log": ["b1"]}'}
  b2: {signal: b2, response: '{"log": ["b2"]}'}
  next: {script: '{"log": ["next"]}'}
edges:
  - {from: START, to: [a, b1]}
  - {from: b1, to: b2}
  - {from: [a, b2], to: next}
