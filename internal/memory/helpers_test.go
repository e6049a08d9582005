package memory

import (
	"context"
	"errors"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/streams"
)

const streamName = "FG_MEMORY"

type object = map[string]any

var alice, bob = Namespace{"users", "alice"}, Namespace{"users", "bob"}

// open stands for one process: it shares nothing with another but the store.
func open(t testing.TB, store *streams.Store, embedder Embedder) *Memory {
	m := New(store, Options{Embedder: embedder})
	t.Cleanup(m.Close)
	return m
}

func mustPut(t testing.TB, m *Memory, ns Namespace, key string, value any, options ...PutOptions) Item {
	t.Helper()
	item, err := m.Put(t.Context(), ns, key, value, append(options, PutOptions{})[0])
	succeed(t, err)
	return item
}

func mustSearch(t testing.TB, m *Memory, prefix Namespace, query Query) Results {
	t.Helper()
	results, err := m.Search(t.Context(), prefix, query)
	succeed(t, err)
	return results
}

func keys(results Results) string {
	var found []string
	for _, item := range results.Items {
		found = append(found, item.Key)
	}
	return strings.Join(found, " ")
}

func succeed(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func equal[T any](t testing.TB, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got, cmpopts.EquateEmpty()); diff != "" {
		t.Errorf("-want +got:\n%.2000s", diff)
	}
}

// failed wants an error of exactly one kind, which mentions the words.
func failed(t testing.TB, err, kind error, words string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), words) {
		t.Errorf("got the error %v, want one with %q", err, words)
	}
	for _, each := range []error{ErrWrongCall, ErrNotFound, ErrConflict, ErrUnavailable} {
		if is := errors.Is(err, each); is != errors.Is(kind, each) {
			t.Errorf("errors.Is(%v, %q) is %t", err, each, is)
		}
	}
}

func streamEnd(t testing.TB, m *Memory) uint64 {
	t.Helper()
	end, err := m.log.end(t.Context())
	succeed(t, err)
	return end
}

func parse(t testing.TB, text string) any {
	t.Helper()
	value, err := events.ParseValue([]byte(text))
	succeed(t, err)
	return value
}

// topics embeds a text by how much it speaks of money, of food and of neither.
type topics struct {
	model string
	calls atomic.Int64
}

func (e *topics) Model() string { return e.model }

func (e *topics) Embed(_ context.Context, texts []string) (vectors [][]float32, _ error) {
	e.calls.Add(1)
	axis := map[string]int{"bonds": 1, "yields": 1, "rates": 1, "soup": 2, "lunch": 2}
	for _, text := range texts {
		vector := make([]float32, 3)
		for word := range strings.FieldsSeq(text) {
			vector[axis[word]]++
		}
		vectors = append(vectors, vector)
	}
	return vectors, nil
}
