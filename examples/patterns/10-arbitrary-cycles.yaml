# A loop has two ways in and two ways out.
name: arbitrary-cycles
state: {log: {reducer: append}, pick: {}}
nodes:
  a: {script: '{"log": ["a"]}'}
  b: {script: '{"log": ["b"]}'}
edges:
  - {from: START, to: [a, b], route: 'state["pick"]'}
  - {from: a, to: [b, END], route: '"b" if len(state["log"]) < 3 else END'}
  - {from: b, to: [a, END], route: '"a" if len(state["log"]) < 3 else END'}
