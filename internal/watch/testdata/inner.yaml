name: inner
state: {}
nodes:
  ask:
    script: |
      emit("first")
      emit(interrupt("go on?"))
edges:
  - {from: START, to: ask}
