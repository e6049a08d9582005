# An event is kept until a task takes it.
name: persistent-trigger
state: {log: {reducer: append}}
nodes:
  before: {signal: before, response: '{"log": ["before"]}'}
  triggered: {signal: triggered, response: '{"log": ["triggered"]}'}
edges:
  - {from: START, to: before}
  - {from: before, to: triggered}
