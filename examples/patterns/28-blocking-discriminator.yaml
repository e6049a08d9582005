# The first branch enables the next task. Its second arrival is held until the other has arrived too.
name: blocking-discriminator
state: {log: {reducer: append}}
nodes:
  a: {signal: a, response: '{"log": ["a"]}'}
  b: {signal: b, response: '{"log": ["b"]}'}
  next: {script: '{"log": ["next"]}'}
  late_a: {signal: a, response: '{"log": ["late_a"]}'}
  late_b: {signal: b, response: '{"log": ["late_b"]}'}
edges:
  - {from: START, to: [a, b]}
  - {from: [a, b], to: next, wait: any}
  - {from: next, to: [late_a, late_b], route: '["late_" + s for s in ["a", "b"] if s not in state["log"][-2:]]'}
  - {from: late_a, to: [a, b]}
  - {from: late_b, to: [a, b]}
