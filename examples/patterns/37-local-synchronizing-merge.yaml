# The next task waits for the branches that can still arrive. One may turn away after the split.
name: local-synchronizing-merge
state: {log: {reducer: append}, pick: {}}
nodes:
  a: {script: '{"log": ["a"]}'}
  b1: {script: '{"log": ["b1"]}'}
  b2: {script: '{"log": ["b2"]}'}
  away: {script: '{"log": ["away"]}'}
  next: {script: '{"log": ["next"]}'}
edges:
  - {from: START, to: [a, b1]}
  - {from: b1, to: [b2, away], route: 'state["pick"]'}
  - {from: [a, b2], to: next, wait: taken}
