# A writer and a reviewer loop until the draft is good, and then a person decides.
# The run waits in the log for as long as that takes.
#
#   engine run examples/review.yaml --thread r1 --input '{"topic": "tides"}'
#   engine resume r1 --value '"Mention the moon."' --actor alice    # back to the writer
#   engine resume r1 --value true --actor alice                     # publish
name: review
description: Write, review, and publish once a person approves.
max_steps: 50

state:
  topic: {type: string}
  draft: {type: string}
  drafts: {type: integer, reducer: sum}
  notes: {type: list, reducer: append, description: What the reviewer and the approver asked for.}
  verdict: {type: string}
  approved_by: {type: string}
  published: {type: string}

nodes:
  write:
    writes: [draft, drafts]
    script: |
      draft = "On %s." % state["topic"]
      for note in state["notes"]:
          draft += " (Done: %s)" % note
      emit(draft)
      return {"draft": draft, "drafts": 1}

  review:
    writes: [verdict, notes]
    script: |
      if state["drafts"] < 2:
          return {"verdict": "revise", "notes": ["Add an example."]}
      return {"verdict": "good"}

  approve:
    writes: [approved_by, notes]
    goto: [publish, write, END]
    script: |
      answer = interrupt({"question": "Publish? Answer true, false, or a note for the writer.", "draft": state["draft"]})
      if answer == True:
          return Command(update={"approved_by": task.answered_by}, goto="publish")
      if type(answer) == "string":
          return Command(update={"notes": [answer]}, goto="write")
      return Command(goto=END)

  publish:
    writes: [published]
    script: |
      return {"published": state["draft"]}

edges:
  - {from: START, to: write}
  - {from: write, to: review}
  - from: review
    to: [write, approve]
    route: |
      return "approve" if state["verdict"] == "good" else "write"
  - {from: publish, to: END}
