# Each task runs once, in any order, and no two at the same time.
name: interleaved-routing
state: {log: {reducer: append}, order: {}}
nodes:
  turn:
    concurrency: 1
    graph:
      state: {log: {reducer: append}, pick: {}}
      nodes:
        a: {signal: a, response: '{"log": ["a"]}'}
        b: {signal: b, response: '{"log": ["b"]}'}
      edges:
        - {from: START, to: [a, b], route: 'state["pick"]'}
  next: {script: '{"log": ["next"]}'}
edges:
  - {from: START, to: [turn], route: '[Send("turn", {"pick": name}) for name in state["order"]]'}
  - {from: turn, to: next}
