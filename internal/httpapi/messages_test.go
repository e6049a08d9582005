package httpapi

import (
	"strings"
	"testing"

	"github.com/foldgraph/foldgraph/graph"
	"github.com/foldgraph/foldgraph/internal/ops"
)

const talk = `
name: talk
state:
  messages: {reducer: messages, default: [{role: system, content: Be brief}]}
  people: {default: [{role: user}]}
  rate: {}
nodes:
  reply: {script: '{"messages": {"role": "assistant", "content": "ok"}}'}
edges: [{from: START, to: reply}]
`

func TestEveryMessageReachesAClientWithAType(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	g, err := graph.Parse("talk.yaml", []byte(talk))
	must(t, err)
	must(t, f.engine.Deploy(t.Context(), ops.DeployRequest{Graph: g}))

	const run = `{"assistant_id": "talk", "if_not_exists": "create", "stream_mode": ["values", "updates"], "input": {
		"rate": 4.123456789012345678,
		"messages": [{"lc": 1, "type": "constructor", "id": ["langchain_core", "messages", "HumanMessage"], "kwargs": {"content": "q"}}]}}`
	streamed, _ := f.stream("POST /threads/t/runs/stream", run)
	replies := 0
	for _, e := range streamed {
		if strings.Contains(e.data, `"role":"assistant","type":"ai"`) {
			replies++
		}
	}
	if replies != 2 {
		t.Errorf("want the typed reply in an update and in the last values, got %v", streamed)
	}

	waited := f.ok("POST /threads/t/runs/wait", strings.Replace(run, `"stream_mode": ["values", "updates"],`, "", 1))
	for _, values := range []answer{
		waited,
		f.ok("GET "+waited.header.Get("Content-Location")+"/join", ""),
		f.ok("GET /threads/t", "").at("values"),
		f.ok("GET /threads/t/state", "").at("values"),
		f.ok("POST /threads/t/history", "{}").at("0.values"),
	} {
		values.at("messages.*.type").is(`["system", "human", "ai", "human", "ai"]`)
		values.at("people").is(`[{"role": "user"}]`)
		values.at("rate").is(`4.123456789012345678`)
	}
}
