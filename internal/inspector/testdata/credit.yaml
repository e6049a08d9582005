name: credit
state:
  secret: {default: not for approvers}
  approved: {}
nodes:
  check:
    approval: {show: '{"amount": 700}', group: credit}
    response: '{"approved": reply["approved"]}'
edges: [{from: START, to: check}]
