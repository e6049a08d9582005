name: chat
max_steps: 1000000
state: {size: {}, n: {reducer: sum}, items: {reducer: append}, ballast: {}}
nodes:
  say: {script: '{"n": 1, "items": ["word" * 256]}'}
edges:
  - {from: START, to: say}
  - {from: say, to: [say, END], route: '"say" if state["n"] < state["size"] else END'}
