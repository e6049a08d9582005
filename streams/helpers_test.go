package streams_test

import (
	"bytes"
	"errors"
	"fmt"
	"iter"
	"slices"
	"testing"

	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/internal/natstest"
	"github.com/foldgraph/foldgraph/streams"
)

// everywhere runs a test on each kind of store, since each has its own way to append.
func everywhere(t *testing.T, test func(*testing.T, *streams.Store)) {
	t.Parallel()
	for name, config := range map[string]func(*testing.T) streams.Config{
		"fsync": func(*testing.T) streams.Config { return streams.Config{} },
		"lazy":  func(*testing.T) streams.Config { return streams.Config{LazySync: true, Streams: 3} },
		"three nodes": func(t *testing.T) streams.Config {
			return streams.Config{URL: natstest.NewCluster(t).URL(), Replicas: 3}
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t, natstest.Open(t, config(t)))
		})
	}
}

// must unwraps a call that is no part of what a test checks.
func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantError(t testing.TB, got, want error) {
	t.Helper()
	if !errors.Is(got, want) {
		t.Fatalf("got the error %v, want %v", got, want)
	}
}

func same[T comparable](t testing.TB, got []T, want ...T) {
	t.Helper()
	if !slices.Equal(got, want) {
		t.Fatalf("got %d: %.400s\nwant %d: %.400s", len(got), fmt.Sprint(got), len(want), fmt.Sprint(want))
	}
}

func collect[T any](t testing.TB, all iter.Seq2[T, error]) (list []T) {
	t.Helper()
	for item, err := range all {
		check(t, err)
		list = append(list, item)
	}
	return list
}

// In these tests an event is a text, and a write's starts with w.
func isWrite(text string) bool { return text[0] == 'w' }

func read(t testing.TB, s *streams.Store, key events.Key, q streams.Query) (texts []string) {
	t.Helper()
	var last uint64
	for _, event := range collect(t, s.Read(t.Context(), key, q)) {
		if event.Seq <= last || event.Time == 0 {
			t.Fatalf("the event at %d, of time %d, follows %d", event.Seq, event.Time, last)
		}
		last, texts = event.Seq, append(texts, string(event.Data))
	}
	return texts
}

func bodies(texts ...string) (list [][]byte) {
	for _, text := range texts {
		list = append(list, []byte(text))
	}
	return list
}

func commit(t testing.TB, s *streams.Store, key events.Key, expect uint64, record string, writes ...string) uint64 {
	t.Helper()
	seq, err := s.Commit(t.Context(), key, streams.Commit{Expect: expect, Record: []byte(record), Writes: bodies(writes...)})
	check(t, err)
	return seq
}

func numbered(prefix string, count int) (texts []string) {
	for i := range count {
		texts = append(texts, fmt.Sprint(prefix, i))
	}
	return texts
}

// large is a text that takes two messages.
func large(prefix string) string { return prefix + string(bytes.Repeat([]byte("0123456789"), 106_000)) }

func source(texts []string, end error) iter.Seq2[events.Event, error] {
	return func(yield func(events.Event, error) bool) {
		for _, text := range texts {
			if !yield(events.Event{Write: isWrite(text), Data: []byte(text)}, nil) {
				return
			}
		}
		if end != nil {
			yield(events.Event{}, end)
		}
	}
}

// held counts a stream's messages.
func held(t testing.TB, s *streams.Store, stream string) int {
	t.Helper()
	found, err := s.JetStream().Stream(t.Context(), stream)
	check(t, err)
	return int(found.CachedInfo().State.Msgs)
}
