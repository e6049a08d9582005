# One thread of control becomes several, which each go down the same branch.
name: thread-split
state: {log: {reducer: append}}
nodes:
  branch:
    graph:
      state: {log: {reducer: append}}
      nodes:
        a: {script: '{"log": ["a"]}'}
        b: {signal: b, response: '{"log": ["b"]}'}
      edges:
        - {from: START, to: a}
        - {from: a, to: b}
edges:
  - {from: START, to: [branch], route: '[Send("branch", {}) for _ in range(2)]'}
