name: hold
description: Stays busy until it gets the signal go.
state:
  log: {type: list, reducer: append}
nodes:
  gate:
    signal: go
    response: '{"log": ["went"]}'
edges:
  - {from: START, to: gate}
  - {from: gate, to: END}
