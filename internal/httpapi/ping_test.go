package httpapi

import (
	"bufio"
	"testing"

	"github.com/foldgraph/foldgraph/graph"
	"github.com/foldgraph/foldgraph/internal/ops"
)

func TestBusyRunWithNothingToSendIsPinged(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	g, err := graph.Parse("busy.yaml", []byte(`
name: busy
max_steps: 300
nodes: {nap: {sleep: 100ms}}
edges: [{from: START, to: nap}, {from: nap, to: nap}]`))
	must(t, err)
	must(t, f.engine.Deploy(t.Context(), ops.DeployRequest{Graph: g}))
	response := f.send(t.Context(), "POST /runs/stream", `{"assistant_id": "busy", "input": {}, "stream_mode": ["custom"]}`)
	defer response.Body.Close()
	for lines := bufio.NewScanner(response.Body); lines.Scan(); {
		if lines.Text() == ": ping" {
			return
		}
	}
	t.Error("the stream was silent for the whole run")
}
