name: agent
state:
  messages: {reducer: messages}
  mood: {type: string}
nodes:
  agent:
    llm:
      url: ${LLM_URL}
      api_key: ${LLM_KEY}
      headers: {X-Title: shop}
      model: small
      system: '"You help %s." % task.user'
      messages: 'state["messages"][-20:]'
      tools: [refund, lookup, close]
      options: {temperature: 0.2}
      max_rounds: 8
  judge:
    llm:
      url: http://localhost:8080/v1
      model: small
      schema: {type: object, properties: {why: {type: string}, mood: {enum: [good, bad]}}}
    response: '{"mood": reply["mood"]}'
  lookup:
    tool: {description: Find an order, parameters: {type: object, properties: {id: {type: string}}}}
    service: orders.get
  refund:
    tool: {description: Refund an order, approve: {group: support, not: '[task.user]'}}
    http: {url: "${PAY_URL}/refunds"}
  close:
    tool: {approve: true}
    queue: tickets
edges:
  - {from: START, to: agent}
  - {from: agent, to: judge}
