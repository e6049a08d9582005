name: chain
max_steps: 1000000
state: {size: {}, n: {reducer: sum}, items: {reducer: append}, ballast: {}}
nodes:
  add: {script: '{"n": 1}'}
edges:
  - {from: START, to: add}
  - {from: add, to: [add, END], route: '"add" if state["n"] < state["size"] else END'}
