# Two sections of several tasks never overlap.
name: critical-section
state: {log: {reducer: append}}
nodes:
  turn:
    concurrency: 1
    graph:
      state: {log: {reducer: append}, pick: {}}
      nodes:
        a1: {signal: a1, response: '{"log": ["a1"]}'}
        a2: {signal: a2, response: '{"log": ["a2"]}'}
        b1: {signal: b1, response: '{"log": ["b1"]}'}
        b2: {signal: b2, response: '{"log": ["b2"]}'}
      edges:
        - {from: START, to: [a1, b1], route: 'state["pick"]'}
        - {from: a1, to: a2}
        - {from: b1, to: b2}
edges:
  - {from: START, to: [turn], route: '[Send("turn", {"pick": "a1"}), Send("turn", {"pick": "b1"})]'}
