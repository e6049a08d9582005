package fold

import (
	"strings"
	"testing"

	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/graph"
)

func TestACollectionKnowsItsSizeAndItsDigestIsOfItsEncoding(t *testing.T) {
	long := strings.Repeat("x\n", digestChunk)
	message := func(id, text string) any { return map[string]any{"id": id, "text": text} }
	for reducer, writes := range map[graph.Reducer][]any{
		graph.Append:   {[]any{}, []any{1.0, false}, []any{}, []any{long}},
		graph.Union:    {[]any{long}, []any{long, int64(1)}, []any{1.0, long + "y"}},
		graph.Merge:    {map[string]any{}, map[string]any{"a": long, "b": nil}, map[string]any{"a": []any{}}},
		graph.Messages: {[]any{message("1", long)}, []any{message("2", ""), message("1", "b")}, []any{map[string]any{"id": "2", "type": "remove"}}},
	} {
		now := hold(&graph.Field{Reducer: reducer}, writes[0]).(collection)
		for _, write := range writes[1:] {
			now, _ = now.add(write)
			text, _ := events.AppendValue(nil, now.value())
			d := newDigester()
			if d.value(now.value()); d.finish() != shortHash(text) || now.size().JSON != events.JSONSize(now.value()) {
				t.Errorf("%s: the digest, or the size of %d, is not that of %.100s", reducer, now.size().JSON, text)
			}
		}
	}
}

func TestAStateOfTinyValuesIsBoundedByItsMemory(t *testing.T) {
	tiny := make([]any, 1<<15)
	for at := range tiny {
		tiny[at] = map[string]any{"i": nil}
	}
	part, s := hold(&graph.Field{Reducer: graph.Append}, tiny), new(state)
	for s.checkSize() == nil {
		s.contents = append(s.contents, part)
	}
	if failure := s.checkSize(); failure.Code != events.TooLarge || !strings.Contains(failure.Message, "768 MiB") {
		t.Fatal(failure)
	}
}
