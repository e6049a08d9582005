# Tasks run one at a time, in any order that keeps b before c.
name: interleaved-parallel-routing
state: {log: {reducer: append}}
nodes:
  turn:
    concurrency: 1
    graph:
      state: {log: {reducer: append}, pick: {}}
      nodes:
        a: {signal: a, response: '{"log": ["a"]}'}
        b: {signal: b, response: '{"log": ["b"]}'}
        c: {signal: c, response: '{"log": ["c"]}'}
      edges:
        - {from: START, to: [a, b, c], route: 'state["pick"]'}
edges:
  - {from: START, to: [turn], route: '[Send("turn", {"pick": "a"}), Send("turn", {"pick": "b"})]'}
  - {from: turn, to: [turn], route: '[Send("turn", {"pick": "c"})] if state["log"][-1] == "b" else []'}
