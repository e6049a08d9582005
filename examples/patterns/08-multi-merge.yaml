# The next task runs once for each branch that arrives.
name: multi-merge
state: {log: {reducer: append}}
nodes:
  a: {script: '{"log": ["a"]}'}
  b: {script: '{"log": ["b"]}'}
  next: {script: '{"log": ["next"]}'}
edges:
  - {from: START, to: [a, b]}
  - {from: a, to: [next], route: 'Send("next", {})'}
  - {from: b, to: [next], route: 'Send("next", {})'}
