name: race
nodes:
  quick: {script: None}
  never: {sleep: 1h}
edges:
  - {from: START, to: [quick, never]}
  - {from: [quick, never], to: END, wait: any}
