package httpapi

import "testing"

func TestAGotoCannotRunATool(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	f.deploy(`{name: shop, nodes: {a: {script: 'interrupt(1)'}, refund: {tool: {approve: true}, script: 'None'}},
  edges: [{from: START, to: a}]}`)
	wait := "POST " + f.thread("t") + "/runs/wait"
	f.ok(wait, `{"assistant_id":"shop","input":{}}`)
	f.fails(wait, `{"assistant_id":"shop","command":{"goto":[{"node":"refund","input":{}}]}}`, 422, "wrong_call", "refund")
}
