name: payout
state:
  customer: {type: string}
  amount: {type: integer}
  secret: {default: not for approvers}
  answers: {}
nodes:
  approve_payout:
    approval:
      show: '{"customer": state["customer"], "amount": state["amount"], "identity_checked": True}'
      group: payments
      expires: 3d
      form:
        type: object
        required: [limit]
        properties:
          limit: {type: integer, minimum: 100, multipleOf: 10, title: Credit limit, description: In euros}
          risk: {$ref: "#/$defs/risk"}
          conditions: {type: array, items: {type: string}}
        $defs:
          risk: {enum: [low, medium, high]}
edges: [{from: START, to: approve_payout}]
