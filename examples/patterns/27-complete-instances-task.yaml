# The instances that are left are withdrawn, and the next task runs.
name: complete-instances-task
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
  enough: {signal: enough, response: '{"log": ["enough"]}'}
edges:
  - {from: START, to: [instances, enough]}
  - {from: [instances, enough], to: next, wait: any}
