# The join fires once for each pair of arrivals, and keeps those that come early.
name: generalized-and-join
state: {log: {reducer: append}}
nodes:
  a: {signal: a, response: '{"log": ["a"]}'}
  b: {signal: b, response: '{"log": ["b"]}'}
  next: {script: '{"log": ["next"]}'}
edges:
  - {from: START, to: [a, b]}
  - {from: [a, b], to: next}
  - {from: next, to: [a, b]}
