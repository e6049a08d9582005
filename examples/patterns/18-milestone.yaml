# An order can be changed only after it is packed and before it is shipped.
name: milestone
state: {log: {reducer: append}}
nodes:
  pack: {signal: pack, response: '{"log": ["pack"]}'}
  change: {signal: change, response: '{"log": ["change"]}'}
  ship: {signal: ship, response: '{"log": ["ship"]}'}
  invoice: {signal: invoice, response: '{"log": ["invoice"]}'}
edges:
  - {from: START, to: pack}
  - {from: pack, to: [change, ship]}
  - {from: [change, ship], to: END, wait: any}
  - {from: change, to: [change, ship], route: '["change", "ship"]'}
  - {from: ship, to: invoice}
