# The data picks one or more branches.
name: multi-choice
state: {log: {reducer: append}, pick: {}}
nodes:
  a: {script: '{"log": ["a"]}'}
  b: {script: '{"log": ["b"]}'}
  c: {script: '{"log": ["c"]}'}
edges:
  - {from: START, to: [a, b, c], route: 'state["pick"]'}
