name: twice
state:
  draft: {default: ""}
  first: {}
  second: {}
nodes:
  one:
    script: '{"first": interrupt({"draft": state["draft"], "question": "Send the letter?"})}'
  two:
    script: '{"second": interrupt("Delete the account?")}'
edges:
  - {from: START, to: one}
  - {from: one, to: two}
