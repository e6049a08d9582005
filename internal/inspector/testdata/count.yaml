name: count
state:
  n: {type: integer, default: 0}
  until: {type: integer}
  seen: {type: list, reducer: append}
max_steps: 100000
nodes:
  tick:
    script: '{"n": state["n"] + 1, "seen": [state["n"]]}'
edges:
  - {from: START, to: tick}
  - {from: tick, to: [tick, END], route: '"tick" if state["n"] < state["until"] else END'}
