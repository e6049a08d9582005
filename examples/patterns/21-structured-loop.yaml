# A task repeats while a condition holds.
name: structured-loop
state: {log: {reducer: append}, count: {}}
nodes:
  body: {script: '{"log": ["body"]}'}
  next: {script: '{"log": ["next"]}'}
edges:
  - {from: START, to: body}
  - {from: body, to: [body, next], route: '"body" if len(state["log"]) < state["count"] else "next"'}
