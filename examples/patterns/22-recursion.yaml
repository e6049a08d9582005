# A task should call itself. A graph cannot include itself, so this loop keeps the depth in its state.
name: recursion
state: {log: {reducer: append}, depth: {reducer: sum}}
nodes:
  call: {script: '{"log": ["call"], "depth": 1}'}
  back: {script: '{"log": ["back"], "depth": -1}'}
edges:
  - {from: START, to: call}
  - {from: call, to: [call, back], route: '"call" if state["depth"] < 2 else "back"'}
  - {from: back, to: [back, END], route: '"back" if state["depth"] else END'}
