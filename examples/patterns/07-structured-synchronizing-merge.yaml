# The next task waits for just the branches that a multi-choice took.
name: structured-synchronizing-merge
state: {log: {reducer: append}, pick: {}}
nodes:
  a: {script: '{"log": ["a"]}'}
  b1: {script: '{"log": ["b1"]}'}
  b2: {script: '{"log": ["b2"]}'}
  c: {script: '{"log": ["c"]}'}
  next: {script: '{"log": ["next"]}'}
edges:
  - {from: START, to: [a, b1, c], route: 'state["pick"]'}
  - {from: b1, to: b2}
  - {from: [a, b2, c], to: next, wait: taken}
