# A whole run is stopped, with its subgraphs.
name: cancel-case
state: {log: {reducer: append}}
nodes:
  a: {signal: a, response: '{"log": ["a"]}'}
  part:
    graph:
      state: {log: {reducer: append}}
      nodes:
        b: {signal: b, response: '{"log": ["b"]}'}
      edges:
        - {from: START, to: b}
edges:
  - {from: START, to: [a, part]}
