name: support
state: {messages: {reducer: messages}}
nodes:
  agent:
    llm: {url: "${LLM_URL}", model: scripted, tools: [lookup, refund]}
  lookup:
    tool: {description: Find an order, parameters: {type: object, properties: {id: {type: string}}}}
    script: |
      emit("looking")
      return "found " + state["id"]
  refund:
    tool: {description: Refund an order, parameters: {type: object, properties: {id: {type: string}}}, approve: true}
    script: '"refunded " + state["id"]'
edges: [{from: START, to: agent}]
