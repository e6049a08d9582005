name: booking
nodes:
  pay: {script: None, undo: reverse}
  reverse: {script: None}
  slow: {sleep: 1h}
  confirmed: {signal: confirmation, response: None}
edges:
  - {from: START, to: [pay, slow]}
  - {from: [pay, slow], to: confirmed, wait: any}
