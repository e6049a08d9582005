name: support
state: {messages: {reducer: messages}}
nodes:
  agent:
    llm:
      url: ${LLM_URL}
      api_key: ${LLM_KEY}
      model: ${LLM_MODEL}
      system: |
        notes = memory.search(["users", task.user or "guest", "notes"], limit=10)
        return "You help a shop's customer. Your notes on them: %s" % [note["value"] for note in notes]
      tools: [lookup, refund, remember]
  lookup:
    tool: {description: Find an order, parameters: &order {type: object, properties: {id: {type: string}}, required: [id]}}
    script: '{"A1": {"item": "lamp", "paid": 40}, "B2": {"item": "desk", "paid": 250}}.get(state["id"], "No such order.")'
  refund:
    tool: {description: Refund an order, parameters: *order, approve: true}
    script: '"Order %s is refunded, with the reference %s." % (state["id"], task.id)'
  remember:
    tool: {description: Keep a note on the customer, parameters: {type: object, properties: {note: {type: string}}, required: [note]}}
    script: |
      memory.put(["users", task.user or "guest", "notes"], task.id, state["note"])
      return "Noted."
edges: [{from: START, to: agent}]
