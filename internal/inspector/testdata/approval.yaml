name: approval
state:
  amount: {default: 5000}
  approved: {}
  answers: {}
nodes:
  approve:
    approval:
      show: '{"amount": state["amount"]}'
      not: '["<i>ann</i>"]'
      need: 2
      form: {type: object, properties: {limit: {type: number}}}
edges: [{from: START, to: approve}]
