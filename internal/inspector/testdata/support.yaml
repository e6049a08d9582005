name: support
state: {messages: {reducer: messages}}
nodes:
  agent:
    llm: {url: "${LLM_URL}", model: scripted, tools: [lookup, refund]}
  lookup:
    tool: {description: Find an order, parameters: {type: object, properties: {order: {type: string}}}}
    script: '"Delivered on 3 May, and reported as damaged."'
  refund:
    tool: {description: Refund an order, parameters: {type: object}, approve: true}
    script: '"Refunded."'
edges: [{from: START, to: agent}]
