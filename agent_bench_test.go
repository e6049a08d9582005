package foldgraph_test

import (
	"strings"
	"testing"

	"github.com/foldgraph/foldgraph"
	"github.com/foldgraph/foldgraph/internal/llmtest"
	"github.com/foldgraph/foldgraph/streams"
)

// BenchmarkChatStorage has one chat of b.N turns, each a question of 200 bytes and an answer of 1,000.
// It reports all that the store then holds, as a multiple of that text, and as the bytes that a turn adds to its text.
func BenchmarkChatStorage(b *testing.B) {
	question, answer := strings.Repeat("q", 200), strings.Repeat("a", 1000)
	model := llmtest.StartFunc(b, func(llmtest.Request) reply { return reply{Text: answer} })
	builder := foldgraph.New[chatState]("chat")
	agent := builder.LLM("agent", foldgraph.Model{URL: model.URL, Name: "small", Messages: `state["messages"][-9:]`})
	builder.Edge(foldgraph.Start, agent)
	g, dir := must(builder.Build()), b.TempDir()
	e := openDir(b, dir)
	check(e.Serve(b.Context(), g))
	for b.Loop() {
		must(g.Run(b.Context(), e, "chat", saying(question)))
	}
	store := must(streams.Open(b.Context(), streams.Config{Dir: dir, Mode: streams.ReadOnly}))
	defer store.Close()
	perTurn, text := float64(must(store.Usage(b.Context())).Bytes)/float64(b.N), float64(len(question)+len(answer))
	b.ReportMetric(perTurn/text, "x-text")
	b.ReportMetric(perTurn-text, "extra-B/turn")
}
