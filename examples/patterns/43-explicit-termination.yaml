# The run ends well when one branch reaches its end, and all other work is cancelled.
name: explicit-termination
state: {log: {reducer: append}}
nodes:
  main:
    graph:
      state: {log: {reducer: append}}
      nodes:
        finish: {signal: finish, response: '{"log": ["finish"]}'}
      edges:
        - {from: START, to: finish}
  side:
    graph:
      state: {log: {reducer: append}}
      nodes:
        chore: {signal: chore, response: '{"log": ["chore"]}'}
      edges:
        - {from: START, to: chore}
        - {from: chore, to: chore}
edges:
  - {from: START, to: [main, side]}
  - {from: [main, side], to: END, wait: any}
