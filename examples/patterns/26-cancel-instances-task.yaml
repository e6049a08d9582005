# The instances that are left are withdrawn, and what follows them does not run.
name: cancel-instances-task
state: {log: {reducer: append}}
nodes:
  instances:
    graph:
      state: {log: {reducer: append}}
      nodes:
        work: {signal: work, response: '{"log": ["work"]}'}
      edges:
        - {from: START, to: [work], route: '[Send("work", {}) for _ in range(3)]'}
  next: {script: '{"log": ["next"]}'}
  stop: {signal: stop, response: '{"log": ["stop"]}'}
edges:
  - {from: START, to: [instances, stop]}
  - {from: [instances, stop], to: END, wait: any}
  - {from: instances, to: next}
