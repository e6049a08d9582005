name: limits
state: {tenant: {type: string}, text: {type: string}}
limits:
  vendor: {rate: 5/s, concurrency: 20}
  tokens: {rate: 1000/h}
nodes:
  kyc: {service: kyc, limit: vendor}
  ask: {service: ask, limit: {name: tokens, key: 'state["tenant"]', cost: 'len(state["text"]) // 4'}}
  inner:
    graph:
      nodes: {again: {service: kyc, limit: vendor}}
      edges: [{from: START, to: again}]
edges: [{from: START, to: kyc}, {from: kyc, to: ask}, {from: ask, to: inner}]
