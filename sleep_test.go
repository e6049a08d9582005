package foldgraph_test

import (
	"testing"
	"time"

	"github.com/foldgraph/foldgraph"
)

type deadline struct {
	Due  string `json:"due"`
	Woke string `json:"woke"`
}

func sleepsUntil(script string, options ...foldgraph.NodeOption) *foldgraph.Graph[deadline] {
	b := foldgraph.New[deadline]("until")
	options = append(options, foldgraph.Response(`{"woke": "yes"}`))
	b.Edge(foldgraph.Start, b.SleepUntil("wait", script, options...))
	return must(b.Build())
}

func TestASleepEndsAtTheTimeThatItsScriptReturns(t *testing.T) {
	ctx, e := open(t)
	g := sleepsUntil(`state["due"]`)
	soon := time.Now().Add(300 * time.Millisecond)
	for thread, due := range map[string]time.Time{"soon": soon, "past": time.Unix(0, 0)} {
		result := must(g.Run(ctx, e, thread, deadline{Due: due.Format(time.RFC3339Nano)}))
		same(t, result.State.Woke, "yes")
		same(t, time.Now().Before(due), false)
	}

	far := must(g.Run(ctx, e, "far", deadline{Due: "2999-01-01T02:00:00+02:00"}, foldgraph.Detach()))
	same(t, far.Waiting[0].Kind, "sleep")
	same(t, far.Waiting[0].Deadline, time.Date(2999, 1, 1, 0, 0, 0, 0, time.UTC))

	failsWith(t, errorOf(g.Run(ctx, e, "bad", deadline{Due: "tomorrow"})), "bad_value", "RFC 3339", "tomorrow")
	bounded := sleepsUntil(`time.parse_time(task.time) + time.hour`, foldgraph.Timeout(10*time.Millisecond))
	failsWith(t, errorOf(bounded.Run(ctx, e, "bounded", deadline{})), "timeout")
}
