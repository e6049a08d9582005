# Three searches run in parallel, and write to the same fields. Reducers say how
# their writes combine: one keeps them all, one drops repeats, one keeps the best.
#
#   engine run examples/search.yaml --thread s1 --input '{"query": "event sourcing"}'
#   replay blame s1 best
name: search
description: Search the web, the papers and the news at once, and merge what they find.

state:
  query: {type: string}
  sources: {type: list, reducer: append}
  hits:
    type: list
    default: []
    description: Each URL once, as it was first found.
    reducer:
      script: |
        seen = {hit["url"]: True for hit in old}
        for hit in new:
            if hit["url"] not in seen:
                seen[hit["url"]] = True
                old.append(hit)
        return old
  best:
    type: object
    description: The hit with the highest score.
    reducer:
      script: new if new["score"] > old["score"] else old
  answer: {type: string}

# The hits are made up. In a real graph these would be http or queue nodes.
nodes:
  web:
    script: |
      hits = [{"url": "https://example.com/intro", "score": 0.6}, {"url": "https://example.org/survey", "score": 0.7}]
      return {"sources": ["web"], "hits": hits, "best": hits[1]}
  papers:
    script: |
      hits = [{"url": "https://example.org/survey", "score": 0.9}]
      return {"sources": ["papers"], "hits": hits, "best": hits[0]}
  news:
    script: |
      hits = [{"url": "https://example.net/today", "score": 0.4}, {"url": "https://example.com/intro", "score": 0.5}]
      return {"sources": ["news"], "hits": hits, "best": hits[1]}
  reply:
    script: |
      return {"answer": "%d hits for %s; start with %s" % (len(state["hits"]), state["query"], state["best"]["url"])}

edges:
  - {from: START, to: [web, papers, news]}
  - {from: [web, papers, news], to: reply}
  - {from: reply, to: END}
