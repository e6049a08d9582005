# Two other examples as subgraphs. Each has its own steps and history, and hands
# this graph its writes to the fields that both declare. An interrupt in a
# subgraph is answered on this graph's thread.
#
#   engine run examples/newsletter.yaml --thread n1 --input '{"topic": "tides"}'
#   engine resume n1 --value true
#   replay threads
name: newsletter
description: Research a topic and write about it, in parallel, and put the two together.

state:
  topic: {type: string}       # read by review.yaml
  query: {type: string}       # read by search.yaml
  answer: {type: string}      # written by search.yaml
  published: {type: string}   # written by review.yaml
  issue: {type: string}

nodes:
  plan:
    script: |
      return {"query": state["topic"] + " explained"}
  research: {graph: search.yaml}
  article: {graph: review.yaml}
  assemble:
    script: |
      return {"issue": state.get("published", "No article this week.") + "\n\nFurther reading: " + state["answer"]}

edges:
  - {from: START, to: plan}
  - {from: plan, to: [research, article]}
  - {from: [research, article], to: assemble}
  - {from: assemble, to: END}
