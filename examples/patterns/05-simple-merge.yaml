# Alternative branches meet, and whichever was taken goes on.
name: simple-merge
state: {log: {reducer: append}, pick: {}}
nodes:
  a: {script: '{"log": ["a"]}'}
  b: {script: '{"log": ["b"]}'}
  next: {script: '{"log": ["next"]}'}
edges:
  - {from: START, to: [a, b], route: 'state["pick"]'}
  - {from: a, to: next}
  - {from: b, to: next}
