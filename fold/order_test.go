package fold_test

import (
	"math/rand/v2"
	"regexp"
	"strings"
	"testing"
)

// everything has every reducer, Sends, a join, a deferred node, a retry and a loop.
const everything = `
	state:
	  round: {reducer: sum}
	  log: {reducer: append}
	  seen: {reducer: union}
	  last: {reducer: last}
	  high: {reducer: max}
	  low: {reducer: min}
	  keys: {reducer: merge}
	  chat: {reducer: messages}
	  hash: {default: 1, reducer: {script: (old * 31 + new) % 99991}}
	  reset: {reducer: append}
	nodes:
	  plan: {script: '{"round": 1}'}
	  worker:
	    concurrency: 3
	    script: |
	      i = state["i"]
	      return {"log": [i], "seen": [i % 3], "last": i, "high": i, "low": -i, "keys": {str(i % 4): i},
	              "chat": [{"id": str(i % 2), "n": i}, {"n": i}], "hash": i, "reset": [i]}
	  flaky:
	    retry: {attempts: 3, backoff: 0s}
	    script: |
	      if task.attempt < 3:
	          fail("not yet")
	      return {"log": ["flaky"], "hash": 7, "reset": Overwrite(["only"])}
	  both: {script: '{"log": ["both"]}'}
	  close: {defer: true, script: '{"log": ["close"]}'}
	edges:
	  - {from: START, to: plan}
	  - {from: plan, to: [flaky, close]}
	  - {from: plan, to: [worker], route: '[Send("worker", {"i": i * state["round"]}) for i in range(7)]'}
	  - {from: worker, to: [close], route: '"close" if len(state["log"]) % 2 else []'}
	  - {from: [worker, flaky], to: both}
	  - {from: close, to: [plan, END], route: '"plan" if state["round"] < 3 else END'}
`

func TestAnyArrivalOrderAndDuplicationFoldsToTheSameCheckpoints(t *testing.T) {
	calm := newDriver(t, everything)
	if result := calm.run(`{}`); result.Status != "done" || result.Step != 12 {
		t.Fatalf("the run ended as %s", text(result))
	}
	for seed := range uint64(100) {
		d := newDriver(t, everything)
		d.chaos = rand.New(rand.NewPCG(seed, 0))
		d.run(`{}`) // which also checks replay against the live run, at every step
		if got, want := withoutFilledIDs(d.live), withoutFilledIDs(calm.live); got != want {
			t.Fatalf("seed %d:\n got %s\nwant %s", seed, got, want)
		}
	}
}

// A filled-in ID derives from the chain, in which the retries fall differently.
func withoutFilledIDs(checkpoints []string) string {
	return filledID.ReplaceAllString(strings.Join(checkpoints, "\n"), "")
}

var filledID = regexp.MustCompile(`[0-9a-f]{32}`)
