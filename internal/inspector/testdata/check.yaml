name: facts
state:
  draft: {type: object}
  checked: {type: boolean}
nodes:
  extract: {script: None}
  compare: {script: '{"checked": True}'}
edges:
  - {from: START, to: extract}
  - {from: extract, to: compare}
  - {from: compare, to: END}
