# A set of tasks is withdrawn, and the rest of the run goes on.
name: cancel-region
state: {log: {reducer: append}}
nodes:
  region:
    graph:
      state: {log: {reducer: append}}
      nodes:
        a: {signal: a, response: '{"log": ["a"]}'}
        b: {signal: b, response: '{"log": ["b"]}'}
      edges:
        - {from: START, to: [a, b]}
  stop: {signal: stop, response: '{"log": ["stop"]}'}
  outside: {signal: outside, response: '{"log": ["outside"]}'}
edges:
  - {from: START, to: [region, stop, outside]}
  - {from: [region, stop], to: END, wait: any}
