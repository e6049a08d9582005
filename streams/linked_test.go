package streams_test

import (
	"fmt"
	"sync"
	"testing"

	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/internal/natstest"
	"github.com/foldgraph/foldgraph/streams"
)

// Other threads' messages come between some of these writes and their records.
func TestStepsSentTogetherAreStoredOnceAndInOrder(t *testing.T) {
	t.Parallel()
	url := natstest.NewServer(t).URL()
	var threads sync.WaitGroup
	for thread := range 4 {
		s, key := natstest.Open(t, streams.Config{URL: url, LazySync: true}), events.KeyOf(fmt.Sprint(thread))
		threads.Go(func() {
			var head uint64
			var want []string
			for step := range 100 {
				write, record := fmt.Sprint("w", step), fmt.Sprint("r", step)
				head, want = commit(t, s, key, head, record, write), append(want, write, record)
			}
			same(t, read(t, s, key, streams.Query{}), want...)
		})
	}
	threads.Wait()
}

func TestALongReadOutlivesItsConsumer(t *testing.T) {
	t.Parallel()
	s, key, writes := natstest.Open(t, streams.Config{LazySync: true}), events.KeyOf("t"), numbered("w", 2000)
	must(s.Append(t.Context(), key, bodies(writes...)))
	stream := must(s.JetStream().Stream(t.Context(), "FG_EVENTS"))
	var got []string
	deleted := 0
	for event, err := range s.Read(t.Context(), key, streams.Query{}) {
		check(t, err)
		if got = append(got, string(event.Data)); len(got)%500 != 0 {
			continue
		}
		for name := range stream.ConsumerNames(t.Context()).Name() {
			if stream.DeleteConsumer(t.Context(), name) == nil {
				deleted++
			}
		}
	}
	same(t, got, writes...)
	same(t, []bool{deleted > 0}, true)
}
