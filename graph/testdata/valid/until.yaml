name: until
state: {due: {type: string}, late: {type: boolean}}
nodes:
  wait:
    sleep: {until: 'time.parse_time(state["due"]) + 24 * time.hour'}
    response: '{"late": True}'
edges: [{from: START, to: wait}]
