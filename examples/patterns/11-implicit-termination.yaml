# The run ends when no work is left. No edge leads to END.
name: implicit-termination
state: {log: {reducer: append}}
nodes:
  a: {script: '{"log": ["a"]}'}
  b1: {script: '{"log": ["b1"]}'}
  b2: {signal: b2, response: '{"log": ["b2"]}'}
edges:
  - {from: START, to: [a, b1]}
  - {from: b1, to: b2}
