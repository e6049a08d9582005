name: poll
state:
  votes: {type: list, reducer: append}
nodes:
  left:
    script: |
      return {"votes": [interrupt("left")]}
  right:
    script: |
      return {"votes": [interrupt("right")]}
edges:
  - {from: START, to: [left, right]}
