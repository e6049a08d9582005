# The daily market brief. Its notes are made up: nothing in it is market data or advice.
#
#   engine memory load examples/brief/made-up-notes.jsonl
#   engine run examples/brief/brief.yaml --thread b1 --input '{"day": "2030-01-07"}' --context '{"user": "metals-desk"}'
#   engine resume b1 --value true
name: brief
description: Each morning, write a user's market brief, and remember it once it is approved.

state:
  day: {type: string}
  preferences: {type: object}
  past: {type: list, description: The three most relevant earlier briefs.}
  findings: {type: list, reducer: append}
  draft: {type: string}
  notes: {type: list, description: The keys of the notes that the draft uses.}
  feedback: {type: string}
  reviews: {type: integer, reducer: sum}
  approved: {type: boolean}

nodes:
  preferences:
    writes: [preferences]
    script: |
      found = memory.get(["users", task.context["user"]], "preferences")
      if found == None:
          fail("the user %r has no preferences; load made-up-notes.jsonl" % task.context["user"])
      return {"preferences": found}

  recall:
    writes: [past]
    script: |
      topics = " ".join(state["preferences"]["topics"])
      return {"past": [item["value"] for item in memory.search(["users", task.context["user"], "briefs"], topics, limit=3)]}

  # One task for each source. It finds the best note that no recalled brief has used.
  search:
    writes: [findings]
    retry: {attempts: 3, backoff: 1s}
    script: |
      notes = memory.search(["made-up-notes", state["source"]], state["topics"])
      fresh = [{"note": n["key"], "text": n["value"]["text"]} for n in notes if n["key"] not in state["used"]]
      return {"findings": fresh[:1]}

  # Each review that asks for less drops a finding.
  write:
    writes: [draft, notes]
    script: |
      kept = state["findings"][:max(0, len(state["findings"]) - state["reviews"])]
      lines = ["Brief for %s (made-up data)" % state["day"]]
      if state["past"]:
          lines.append("New since %s:" % max([brief["day"] for brief in state["past"]]))
      lines += ["- " + finding["text"] for finding in kept] or ["Nothing new."]
      for line in lines:
          emit(line + "\n")
      return {"draft": "\n".join(lines), "notes": [finding["note"] for finding in kept]}

  review:
    writes: [feedback, reviews]
    script: |
      words, most = len(state["draft"].split()), state["preferences"]["max_words"]
      return {"reviews": 1, "feedback": "It has %d words; use at most %d." % (words, most) if words > most else ""}

  approve:
    writes: [approved]
    script: |
      return {"approved": interrupt({"question": "Publish?", "draft": state["draft"]}, expires="12h", default=False)}

  remember:
    writes: []
    script: |
      brief = {"day": state["day"], "text": state["draft"], "notes": state["notes"]}
      memory.put(["users", task.context["user"], "briefs"], state["day"], brief, text=state["draft"])

edges:
  - {from: START, to: preferences}
  - {from: preferences, to: recall}
  - from: recall
    to: [search]
    route: |
      topics = " ".join(state["preferences"]["topics"])
      used = [note for brief in state["past"] for note in brief["notes"]]
      return [Send("search", {"source": s, "topics": topics, "used": used}) for s in ["news", "filings", "prices"]]
  - {from: search, to: write}
  - {from: write, to: review}
  - from: review
    to: [write, approve]
    route: |
      return "write" if state["feedback"] and state["reviews"] < 3 else "approve"
  - from: approve
    to: [remember, END]
    route: |
      return "remember" if state["approved"] else END

triggers:
  - name: metals-desk
    cron: 0 7 * * *
    thread: '"metals-desk/" + message["time"][:10]'
    input: '{"day": message["time"][:10]}'
    context: '{"user": "metals-desk"}'
    if_exists: skip
  - name: energy-desk
    cron: 0 7 * * *
    thread: '"energy-desk/" + message["time"][:10]'
    input: '{"day": message["time"][:10]}'
    context: '{"user": "energy-desk"}'
    if_exists: skip
