name: markup
state:
  note: {}
  big: {type: integer}
  answer: {}
nodes:
  "<img src=x onerror=alert(1)>":
    script: '{"answer": interrupt(state["note"])}'
  broken:
    script: fail(state["note"])
edges:
  - {from: START, to: "<img src=x onerror=alert(1)>"}
  - {from: "<img src=x onerror=alert(1)>", to: broken}
