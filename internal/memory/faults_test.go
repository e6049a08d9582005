package memory

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"testing"

	"go.uber.org/goleak"

	"github.com/foldgraph/foldgraph/internal/natstest"
	"github.com/foldgraph/foldgraph/streams"
)

// writeThrough has rival writers put one key while a fault happens. Each must
// see its own puts at once, and every put must be exactly one revision.
func writeThrough(t *testing.T, fault func(), processes ...*Memory) {
	var puts atomic.Int64
	var stop atomic.Bool
	var writers sync.WaitGroup
	for w := range 4 {
		writer, reader := processes[w%len(processes)], processes[(w+1)%len(processes)]
		writers.Go(func() {
			for i := 0; !stop.Load() && !t.Failed(); i++ {
				if err := putAndSee(t.Context(), writer, reader, fmt.Sprint(w, "-", i)); err != nil {
					t.Error(err)
				}
				puts.Add(1)
			}
		})
	}
	defer writers.Wait()
	defer stop.Store(true)
	progress := func() {
		goal := puts.Load() + 40
		natstest.Eventually(t, "more puts", func() bool { return puts.Load() >= goal || t.Failed() })
	}
	progress()
	fault()
	progress()
	stop.Store(true)
	writers.Wait()

	history, err := processes[0].History(t.Context(), alice, "shared", 0)
	succeed(t, err)
	values := map[any]bool{}
	for i, item := range history {
		values[item.Value] = true
		equal(t, item.Revision, int64(len(history)-i))
	}
	equal(t, []int{len(history), len(values)}, []int{int(puts.Load()), int(puts.Load())})
}

func putAndSee(ctx context.Context, writer, reader *Memory, value string) error {
	put, err := writer.Put(ctx, alice, "shared", value, PutOptions{})
	if err != nil {
		return err
	}
	got, getErr := reader.Get(ctx, alice, "shared")
	found, searchErr := reader.Search(ctx, alice, Query{})
	if err := errors.Join(getErr, searchErr); err != nil {
		return err
	}
	if got.Revision < put.Revision || len(found.Items) != 1 || found.Items[0].Revision < put.Revision {
		return fmt.Errorf("after revision %d, a get saw %v and a search saw %v", put.Revision, got, found.Items)
	}
	return nil
}

func TestServerRestart(t *testing.T) {
	t.Parallel()
	server := natstest.NewServer(t)
	m := open(t, natstest.Open(t, streams.Config{URL: server.URL()}), nil)
	writeThrough(t, func() { server.Stop(); server.Start() }, m)
}

func TestTakeover(t *testing.T) {
	t.Parallel()
	config := streams.Config{Dir: t.TempDir(), LazySync: true}
	holder := natstest.Open(t, config)
	second, third := open(t, natstest.Open(t, config), nil), open(t, natstest.Open(t, config), nil)
	writeThrough(t, func() { succeed(t, holder.Close()) }, second, third)
}

func TestLeaderElection(t *testing.T) {
	t.Parallel()
	cluster := natstest.NewCluster(t)
	var processes []*Memory
	for _, node := range cluster.Nodes {
		processes = append(processes, open(t, natstest.Open(t, streams.Config{URL: node.URL(), Replicas: 3}), nil))
	}
	writeThrough(t, func() {
		cluster.Settle(streamName)
		cluster.Leader(streamName).Stop()
	}, processes...)
}

func TestOneRivalWinsACompareAndSet(t *testing.T) {
	t.Parallel()
	store := natstest.Store(t)
	var wins atomic.Int64
	var rivals sync.WaitGroup
	for range 16 {
		m := open(t, store, nil)
		rivals.Go(func() {
			if _, err := m.Put(t.Context(), alice, "lock", true, PutOptions{IfRevision: new(int64(0))}); err != nil {
				failed(t, err, ErrConflict, "at revision 1")
			} else {
				wins.Add(1)
			}
		})
	}
	rivals.Wait()
	equal(t, wins.Load(), 1)
}

func TestAClosedStoreIsAnOutage(t *testing.T) {
	t.Parallel()
	store := natstest.Store(t)
	m := open(t, store, nil)
	succeed(t, store.Close())
	_, err := m.Get(t.Context(), alice, "k")
	failed(t, err, ErrUnavailable, "closed")
}

// It is not parallel, so that every new goroutine is its own.
func TestCloseLeavesNothingRunning(t *testing.T) {
	store := natstest.Store(t)
	embedder, _ := standIn(t, Endpoint{})
	mustPut(t, open(t, store, nil), bob, "k", 1) // the server starts the stream's goroutines
	before, subscriptions := goleak.IgnoreCurrent(), store.Conn().NumSubscriptions()

	m := New(store, Options{Embedder: embedder})
	mustPut(t, m, alice, "a", "short")
	mustPut(t, m, alice, "b", "longer")
	equal(t, keys(mustSearch(t, m, alice, Query{Text: "longer"})), "b a")
	m.Close()
	goleak.VerifyNone(t, before)
	equal(t, store.Conn().NumSubscriptions(), subscriptions)
	_, err := m.Search(t.Context(), alice, Query{})
	failed(t, err, ErrUnavailable, "closed")
}
