name: ask
state:
  draft: {type: string, default: v1}
  answer: {}
  seen: {type: string}
nodes:
  approve:
    script: |
      answer = interrupt({"question": "Publish?"})
      return {"answer": answer, "seen": state["draft"]}
edges:
  - {from: START, to: approve}
  - {from: approve, to: END}
