# One branch becomes several that run at the same time.
name: parallel-split
state: {log: {reducer: append}}
nodes:
  a: {script: '{"log": ["a"]}'}
  b: {signal: b, response: '{"log": ["b"]}'}
  c: {signal: c, response: '{"log": ["c"]}'}
edges:
  - {from: START, to: a}
  - {from: a, to: [b, c]}
