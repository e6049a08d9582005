# A task is withdrawn, whether or not it has started, and what follows it does not run.
name: cancel-task
state: {log: {reducer: append}}
nodes:
  work: {queue: nobody}
  after_work: {script: '{"log": ["after_work"]}'}
  stop: {signal: stop, response: '{"log": ["stop"]}'}
edges:
  - {from: START, to: [work, stop]}
  - {from: [work, stop], to: END, wait: any}
  - {from: work, to: after_work}
