# An event counts only if a task is waiting for it.
name: transient-trigger
state: {log: {reducer: append}}
nodes:
  before: {signal: before, response: '{"log": ["before"]}'}
  triggered: {script: '{"log": [interrupt("now?")]}'}
edges:
  - {from: START, to: before}
  - {from: before, to: triggered}
