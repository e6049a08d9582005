name: approval
state:
  amount: {type: number}
  submitter: {type: string}
  approved: {type: boolean}
nodes:
  review: {approval: {}}
  approve:
    approval:
      show: '{"amount": state["amount"]}'
      group: credit
      not: '[state["submitter"]]'
      need: 2
      form: {type: object, properties: {limit: {type: number, maximum: 0.5}}}
      expires: 3d
      signed: true
    response: '{"approved": reply["approved"]}'
edges:
  - {from: START, to: review}
  - {from: review, to: approve}
