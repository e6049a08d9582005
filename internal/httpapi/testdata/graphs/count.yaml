name: count
description: Two steps that add to a log.
state:
  log: {type: list, reducer: append}
  n: {type: integer, reducer: sum}
  user: {type: string}
nodes:
  first:
    script: |
      emit("Hel")
      emit({"content": "lo"})
      emit({"percent": 50})
      return {"log": ["first"], "n": 1}
  second:
    script: |
      if state["n"] < 0:
          fail("n is negative")
      return {"log": ["second"], "user": task.context.get("user")}
edges:
  - {from: START, to: first}
  - {from: first, to: second}
  - {from: second, to: END}
