# The outside world picks a branch, and the others are withdrawn.
name: deferred-choice
state: {log: {reducer: append}}
nodes:
  accept: {signal: accept, response: '{"log": ["accept"]}'}
  decline: {signal: decline, response: '{"log": ["decline"]}'}
  open: {script: '{"log": ["open"]}'}
  close: {script: '{"log": ["close"]}'}
edges:
  - {from: START, to: [accept, decline]}
  - {from: [accept, decline], to: END, wait: any}
  - {from: accept, to: open}
  - {from: decline, to: close}
