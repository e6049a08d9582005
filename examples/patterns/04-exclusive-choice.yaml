# The data picks exactly one branch.
name: exclusive-choice
state: {log: {reducer: append}, amount: {}}
nodes:
  small: {script: '{"log": ["small"]}'}
  large: {script: '{"log": ["large"]}'}
edges:
  - {from: START, to: [small, large], route: '"large" if state["amount"] > 100 else "small"'}
