# Two of three branches enable the next task. Their second arrivals are held until the third has arrived.
name: blocking-partial-join
state: {log: {reducer: append}}
nodes:
  a: {signal: a, response: '{"log": ["a"]}'}
  b: {signal: b, response: '{"log": ["b"]}'}
  c: {signal: c, response: '{"log": ["c"]}'}
  next: {script: '{"log": ["next"]}'}
  late_a: {signal: a, response: '{"log": ["late_a"]}'}
  late_b: {signal: b, response: '{"log": ["late_b"]}'}
  late_c: {signal: c, response: '{"log": ["late_c"]}'}
edges:
  - {from: START, to: [a, b, c]}
  - {from: [a, b, c], to: next, wait: 2}
  - from: next
    to: [late_a, late_b, late_c]
    route: '["late_" + s for s in ["a", "b", "c"] if s not in state["log"][-3:]]'
  - {from: late_a, to: [a, b, c]}
  - {from: late_b, to: [a, b, c]}
  - {from: late_c, to: [a, b, c]}
