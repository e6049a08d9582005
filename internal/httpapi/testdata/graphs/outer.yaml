name: outer
state:
  answer: {}
nodes:
  inner: {graph: ask.yaml}
edges:
  - {from: START, to: inner}
