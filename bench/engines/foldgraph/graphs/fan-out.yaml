name: fan-out
state: {size: {}, n: {reducer: sum}, items: {reducer: append}, ballast: {}}
nodes:
  item: {script: '{"items": ["item-%d" % state]}'}
  count: {script: '{"n": len(state["items"])}'}
edges:
  - {from: START, to: [item], route: '[Send("item", i) for i in range(state["size"])]'}
  - {from: item, to: count}
