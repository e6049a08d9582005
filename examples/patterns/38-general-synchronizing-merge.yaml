# The next task waits while a loop may still lead to one of its branches.
name: general-synchronizing-merge
state: {log: {reducer: append}, pick: {}}
nodes:
  a: {script: '{"log": ["a"]}'}
  loop: {script: '{"log": ["loop"]}'}
  b: {script: '{"log": ["b"]}'}
  away: {script: '{"log": ["away"]}'}
  next: {script: '{"log": ["next"]}'}
edges:
  - {from: START, to: [a, loop]}
  - {from: loop, to: [loop, b, away], route: '"loop" if len(state["log"]) < 4 else state["pick"]'}
  - {from: [a, b], to: next, wait: taken}
