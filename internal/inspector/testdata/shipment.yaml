name: shipment
state:
  tracking: {type: string}
nodes:
  paid: {signal: payment, response: None}
  label: {script: '{"tracking": "1Z999"}'}
  refund: {script: None}
  delivered: {signal: delivery, response: None, on_error: refund, timeout: 72h}
edges:
  - {from: START, to: paid}
  - {from: paid, to: label}
  - {from: label, to: delivered}
  - {from: delivered, to: END}
