# A task is enabled when the one before it has finished.
name: sequence
state: {log: {reducer: append}}
nodes:
  a: {signal: a, response: '{"log": ["a"]}'}
  b: {script: '{"log": ["b"]}'}
edges:
  - {from: START, to: a}
  - {from: a, to: b}
