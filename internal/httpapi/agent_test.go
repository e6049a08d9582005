package httpapi

import (
	"fmt"
	"testing"
)

func TestAGotoCannotRunATool(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	f.deploy(`{name: shop, nodes: {a: {script: 'interrupt(1)'}, refund: {tool: {approve: true}, script: 'None'}},
  edges: [{from: START, to: a}]}`)
	wait := "POST " + f.thread("t") + "/runs/wait"
	f.ok(wait, `{"assistant_id":"shop","input":{}}`)
	f.fails(wait, `{"assistant_id":"shop","command":{"goto":[{"node":"refund","input":{}}]}}`, 422, "wrong_call", "refund")
}

func TestARemoteGraphWhoseParentResumesDoesNotStartAgain(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	f.deploy(`{name: remote, state: {log: {reducer: append}}, edges: [{from: START, to: ask}],
  nodes: {ask: {script: '{"log": [interrupt("?")]}'}}}`)
	wait := "POST " + f.thread("t") + "/runs/wait"
	const resuming = `{"assistant_id":"remote","input":{"log":["in"]},
		"config":{"configurable":{"__pregel_resuming":true,"__pregel_resume_map":{"other":"no",%v:"yes"}}}}`
	id := f.ok(wait, fmt.Sprintf(resuming, `"none"`)).at("__interrupt__.0.id")
	f.ok(wait, fmt.Sprintf(resuming, `"none"`)).at("__interrupt__.0.id").is(fmt.Sprint(id))
	f.ok(wait, fmt.Sprintf(resuming, id)).is(`{"log":["in","yes"]}`)
}
