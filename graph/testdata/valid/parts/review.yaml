name: review
state:
  notes: {reducer: append}
  total: {type: number}
nodes:
  check:
    script: |
      limit = 0
      return {"notes": [1 // limit]}
  ask: {queue: pricing}
edges:
  - {from: START, to: check}
