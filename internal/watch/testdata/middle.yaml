name: middle
state: {}
nodes:
  in: {graph: inner.yaml}
edges:
  - {from: START, to: in}
