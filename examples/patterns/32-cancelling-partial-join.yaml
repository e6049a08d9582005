# The first two branches to finish enable the next task, and the third is cancelled.
name: cancelling-partial-join
state: {log: {reducer: append}}
nodes:
  a: {signal: a, response: '{"log": ["a"]}'}
  b: {signal: b, response: '{"log": ["b"]}'}
  c: {signal: c, response: '{"log": ["c"]}'}
  next: {script: '{"log": ["next"]}'}
edges:
  - {from: START, to: [a, b, c]}
  - {from: [a, b, c], to: next, wait: 2}
