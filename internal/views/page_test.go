package views_test

import (
	"testing"

	"github.com/foldgraph/foldgraph/internal/logtest"
	"github.com/foldgraph/foldgraph/internal/views"
)

func TestPagingReadsEachEventAFewTimes(t *testing.T) {
	t.Parallel()
	w := logtest.New(t)
	w.Run(`
name: loop
state: {n: {reducer: sum}}
nodes: {a: {script: '{"n": 1}'}}
edges: [{from: START, to: a}, {from: a, to: [a, END], route: '"a" if state["n"] < 100 else END'}]
`, "t", `{}`)
	want := all(t, w.Events(t.Context(), views.EventQuery{Thread: "t"}))

	source := &logtest.CountedSource{Source: w.Source()}
	log := views.New(source)
	var got []*views.Event
	for after, more := uint64(0), true; more; after = got[len(got)-1].Seq {
		page, err := log.EventPage(t.Context(), "t", after, 10)
		check(t, err)
		got, more = append(got, page.Events...), page.More
	}
	wantJSON(t, got, encoded(t, want))
	if read := int(source.Count.Load()); read > 3*len(want) {
		t.Errorf("paging through %d events read %d", len(want), read)
	}

	page, err := views.New(w.Source()).EventPage(t.Context(), "t", want[49].Seq, 10)
	check(t, err)
	wantJSON(t, page.Events, encoded(t, want[50:60]))
}

func TestALaterPageKnowsWhatHasHappenedSince(t *testing.T) {
	t.Parallel()
	w := logtest.New(t)
	w.Run(logtest.Remote, "t", `{}`)
	w.Publish("t", result(w.Ticket("t"), 1))
	first, err := w.EventPage(t.Context(), "t", 0, 1)
	check(t, err)
	w.Resume("t")
	second, err := w.EventPage(t.Context(), "t", first.Events[0].Seq, 1)
	check(t, err)
	if status := logtest.StatusOf(second.Events[0]); status != "write" {
		t.Errorf("the write that was folded is shown as %s", status)
	}
}
