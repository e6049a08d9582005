# The first branch to finish enables the next task, and the others are cancelled.
name: cancelling-discriminator
state: {log: {reducer: append}}
nodes:
  long:
    graph:
      state: {log: {reducer: append}}
      nodes:
        b1: {script: '{"log": ["b1"]}'}
        b2: {signal: b2, response: '{"log": ["b2"]}'}
      edges:
        - {from: START, to: b1}
        - {from: b1, to: b2}
  a: {signal: a, response: '{"log": ["a"]}'}
  next: {script: '{"log": ["next"]}'}
edges:
  - {from: START, to: [a, long]}
  - {from: [a, long], to: next, wait: any}
