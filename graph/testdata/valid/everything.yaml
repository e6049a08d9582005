name: everything
description: Uses each key of the format.
max_steps: 50
interrupt_before: [price]
interrupt_after: [nap, price]
state:
  anything:
  total: {type: integer, reducer: sum, default: 123456789012345678901234567890, description: Cents.}
  best: {type: number, reducer: max}
  least: {type: string, reducer: min}
  latest: {reducer: last}
  seen: {reducer: union}
  notes: {type: list, reducer: append}
  facts: {type: object, reducer: merge, default: {country: no, day: 2026-01-31, ratio: 1.0, mask: 0xff}}
  chat: {reducer: messages}
  flag: {type: boolean, default: null}
  longest: {reducer: {script: "max(old, new, key=len)"}}
nodes:
  plan:
    reads: []
    writes: [notes]
    goto: [END, nap]
    script: Command(goto="nap")
  price:
    queue: pricing
    request: state["total"]
    key: task.thread
    concurrency: 4
    timeout: 1.5d
    retry: {attempts: 3}
    on_error: {to: cleanup, when: 'error["code"] == "timeout"'}
  stock: {service: inventory.check, response: null, on_error: cleanup}
  fetch:
    http:
      url: https://${HOST}/items/{sku}
      method: get
      headers: {X-Version: 2, Authorization: "Bearer ${TOKEN}"}
      params: '{"sku": "A"}'
      accept: [410, 404]
  tell: {publish: orders.done, request: true}
  nap: {sleep: 1d12h}
  paid: {signal: payment, response: '{"flag": reply}'}
  review: {graph: parts/review.yaml}
  cleanup:
    defer: true
    graph:
      nodes: {sweep: {queue: chores}}
      edges: [{from: START, to: sweep}]
edges:
  - {from: START, to: plan}
  - {from: plan, to: [stock, price]}
  - {from: [stock, price], to: [fetch, tell]}
  - {from: [fetch, nap], to: paid, wait: taken}
  - {from: paid, to: [review, END], route: '"review" if state["flag"] else END'}
triggers:
  - {name: created, stream: ORDERS, subject: orders.>, deliver: all, if_exists: skip, thread: 'message["id"]', input: {}, context: message}
  - {name: paid, stream: PAYMENTS, thread: 'message["id"]', signal: payment, value: 1}
  - {name: dropped, stream: ORDERS, subject: orders.*.dropped, thread: 'message["id"]', cancel: true}
  - {name: daily, cron: 30 9 * * *, timezone: Asia/Shanghai}
  - {name: often, cron: "@every 10s"}
