package sim

import (
	"context"
	"iter"
	"slices"
	"time"

	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/streams"
)

// connection is a process's service.Log. An operation that takes package streams
// several requests takes several here, so that it can be cut short between them.
type connection struct{ *process }

func fetch[T any](ctx context.Context, c connection, name string, key events.Key, effect func() T) (T, error) {
	read := func() (T, error) { return effect(), nil }
	return roundTrip(ctx, c.process, request[T]{name: name, key: key, effect: read})
}

func change[T any](
	ctx context.Context, c connection, name string, key events.Key, effect func() (T, error),
) (T, error) {
	return roundTrip(ctx, c.process, request[T]{name, key, true, effect})
}

// apply makes changes one after another.
func (c connection) apply(ctx context.Context, name string, key events.Key, effects ...func()) error {
	for _, effect := range effects {
		if _, err := change(ctx, c, name, key, func() (bool, error) { effect(); return true, nil }); err != nil {
			return err
		}
	}
	return nil
}

func (c connection) head(ctx context.Context, key events.Key) (message, error) {
	return fetch(ctx, c, "head", key, func() message {
		c.read[reading{ctx, key}] = c.w.store.seq
		return c.w.store.head(key)
	})
}

func (c connection) Head(ctx context.Context, key events.Key) (streams.Entry, error) {
	m, err := c.head(ctx, key)
	return streams.Entry{Event: m.Event, Key: key, Staged: m.staged}, err
}

func (c connection) Read(ctx context.Context, key events.Key, q streams.Query) iter.Seq2[events.Event, error] {
	type page struct{ now, later []events.Event }
	s := c.w.store
	return func(yield func(events.Event, error) bool) {
		got, err := fetch(ctx, c, "read", key, func() page {
			c.read[reading{ctx, key}] = s.seq
			found := s.read(key, q)
			if len(found) > 1 && c.w.strikes(tornRead) {
				cut := c.w.IntN(len(found))
				return page{found[:cut], found[cut:]}
			}
			return page{now: found}
		})
		for err == nil {
			for _, event := range got.now {
				if !yield(event, nil) {
					return
				}
			}
			later := got.later
			if later == nil {
				return
			}
			got, err = fetch(ctx, c, "read on", key, func() page { return page{now: s.remaining(key, later)} })
		}
		yield(events.Event{}, err)
	}
}

func (c connection) Append(ctx context.Context, key events.Key, writes [][]byte) ([]uint64, error) {
	return change(ctx, c, "append", key, func() ([]uint64, error) { return c.w.store.writeAll(key, writes), nil })
}

func (c connection) Commit(ctx context.Context, key events.Key, commit streams.Commit) (uint64, error) {
	hints := slices.Clone(commit.Named)
	if len(commit.Writes) > 0 {
		seqs, err := c.Append(ctx, key, commit.Writes)
		if err != nil {
			return 0, err
		}
		hints = append(hints, seqs...)
	}
	return change(ctx, c, "commit", key, func() (uint64, error) {
		c.actors = ctx
		return c.w.store.swap(key, commit.Expect, commit.Record, hints)
	})
}

// CopyFamily stages the root, and then stores the subgraphs and the root's last record at once. A real
// store takes several steps for that, and keeps a journal by which an unfinished copy leaves no subgraph.
func (c connection) CopyFamily(ctx context.Context, root events.Key, plan func() ([]streams.ThreadCopy, error)) error {
	copies, err := plan()
	if err != nil {
		return err
	}
	histories := make([][]events.Event, len(copies))
	for i, thread := range copies {
		for event, err := range thread.Events {
			if err != nil {
				return err
			}
			histories[i] = append(histories[i], event)
		}
	}
	subgraphs, own := copies[:len(copies)-1], histories[len(copies)-1]
	base, err := c.discardStaged(ctx, root, copies[len(subgraphs)].Expect)
	if err != nil {
		return err
	}

	s, last := c.w.store, len(own)-1
	ctx = context.WithoutCancel(ctx)
	staged, err := change(ctx, c, "stage", root, func() (uint64, error) {
		return s.copyBatch(root, base, base, own[:last], false)
	})
	if err != nil {
		return err
	}
	_, err = change(ctx, c, "copy", root, func() (uint64, error) {
		moved := func(t streams.ThreadCopy) bool { return s.head(events.KeyOf(t.Thread)).Seq != t.Expect }
		if s.head(root).Seq != staged || slices.ContainsFunc(subgraphs, moved) {
			return 0, streams.ErrConflict
		}
		for i, thread := range subgraphs {
			key := events.KeyOf(thread.Thread)
			if _, err := s.copyBatch(key, thread.Expect, thread.Expect, histories[i], true); err != nil {
				return 0, err
			}
		}
		return s.copyBatch(root, base, staged, own[last:], true)
	})
	return err
}

// discardStaged removes what an earlier copy has left of a thread, and returns its head after that.
func (c connection) discardStaged(ctx context.Context, key events.Key, expect uint64) (uint64, error) {
	head, err := c.head(ctx, key)
	switch {
	case err != nil:
		return 0, err
	case head.Seq != expect:
		return 0, streams.ErrConflict
	case head.staged:
		return head.base, c.Discard(ctx, key, head.Seq)
	}
	return expect, nil
}

func (c connection) Discard(ctx context.Context, key events.Key, staged uint64) error {
	s := c.w.store
	marker, err := change(ctx, c, "discard", key, func() (message, error) {
		head := s.head(key)
		if head.Seq != staged || !head.staged {
			return message{}, streams.ErrConflict
		}
		c.w.count("discarded copy")
		marker := events.Event{Data: []byte(`{"discard":""}`)}
		return s.add(key, message{Event: marker, staged: true, base: head.base}), nil
	})
	if err != nil {
		return err
	}
	return c.apply(ctx, "remove", key,
		func() { s.remove(key, true, marker.base, marker.Seq+1) },
		func() { s.remove(key, false, marker.base, marker.Seq+1) })
}

func (c connection) Purge(ctx context.Context, key events.Key, below uint64, _ bool) error {
	w := c.w
	return c.apply(ctx, "purge", key,
		func() {
			w.queues.withdraw(key)
			delete(w.store.snapshots, key)
			if w.store.head(key).Seq <= below {
				w.consumer.setTimer(key, time.Time{})
			}
		},
		func() { w.store.remove(key, true, 0, below) },
		func() { w.store.remove(key, false, 0, below) })
}

func (c connection) PurgeWrites(ctx context.Context, key events.Key, below uint64) error {
	return c.apply(ctx, "purge writes", key, func() { c.w.store.remove(key, true, 0, below) })
}

func (c connection) Follow(
	key events.Key, heard func(events.Event), _ func(string, []byte),
) (streams.Subscription, error) {
	f, s := &follower{p: c.process, heard: heard}, c.w.store
	c.arrive("follow "+short(key), func() { s.followers[key] = append(s.followers[key], f) })
	return streams.Subscription{Stop: func() { f.stopped.Store(true) }, Settle: func() {}}, nil
}

func (c connection) Snapshot(ctx context.Context, key events.Key) ([]byte, error) {
	return fetch(ctx, c, "snapshot", key, func() []byte { return c.w.store.snapshot(key) })
}

func (c connection) PutSnapshot(ctx context.Context, key events.Key, seq uint64, data []byte) error {
	s := c.w.store
	return c.apply(ctx, "put snapshot", key, func() {
		if s.holdsUndeleted(key, seq) {
			s.snapshots[key] = data
			s.harmSnapshot(key)
		}
	})
}

func (c connection) Dispatch(ctx context.Context, key events.Key, tasks []streams.Dispatch) error {
	c.arrive("check dispatch "+short(key), func() {
		for _, d := range tasks {
			c.w.monitor.taskStarts(c.process, started{Task: d.Task})
		}
	})
	return c.apply(ctx, "dispatch", key, func() {
		for _, d := range tasks {
			c.w.queues.add(key, d.Task)
		}
	})
}

func (c connection) Queued(ctx context.Context, key events.Key) (map[string]bool, error) {
	return fetch(ctx, c, "queued", key, func() map[string]bool { return c.w.queues.tickets(key) })
}

func (c connection) WithdrawUntaken(ctx context.Context, key events.Key) (map[string]bool, error) {
	return fetch(ctx, c, "withdraw untaken", key, func() map[string]bool { return c.w.queues.withdrawUntaken(key) })
}

func (c connection) QueuedThreads(ctx context.Context) ([]events.Key, error) {
	return fetch(ctx, c, "queued threads", events.KeyOf(""), c.w.queues.threads)
}

func (c connection) QueueLength(ctx context.Context, queue string) (int, uint64, error) {
	length, err := fetch(ctx, c, "queue length", events.KeyOf(queue), c.w.queues.length)
	return length.waiting, length.taken, err
}

func (c connection) Withdraw(ctx context.Context, key events.Key, tickets ...string) error {
	return c.apply(ctx, "withdraw", key, func() { c.w.queues.withdraw(key, tickets...) })
}

func (c connection) WakeAt(ctx context.Context, key events.Key, at time.Time) error {
	return c.apply(ctx, "wake at", key, func() { c.w.consumer.setTimer(key, at) })
}

func (c connection) ServePings(name string, answer func([]byte) []byte) (func(), error) {
	c.w.store.runners[name] = runner{c.process, answer} // a process starts on the scheduler's goroutine
	return func() {}, nil
}

// Ask gets no answer from a process that is paused, or that dies meanwhile.
func (c connection) Ask(ctx context.Context, name string, question []byte) ([]byte, error) {
	w, replied := c.w, make(chan reply[[]byte], 1)
	respond := func(r reply[[]byte]) {
		w.note("%s asks %s %s: %s %v", c.name, name, question, r.value, r.err)
		c.deliver(w.latency(), func() { replied <- r })
	}
	c.arrive("ask "+name+string(question), func() {
		c.deliver(w.latency(), func() {
			switch asked := w.store.runners[name]; {
			case asked.p.down.Load():
				respond(reply[[]byte]{err: streams.ErrNoRunner})
			case !w.strikes(lostCall):
				asked.p.whenAwake(func() { respond(reply[[]byte]{value: asked.answer(question)}) })
			}
		})
	})
	select {
	case got := <-replied:
		return got.value, got.err
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

// Definitions never change, so they are stored and read at once, and without faults.

func (c connection) PutDefinition(_ context.Context, version string, data []byte) error {
	c.w.store.definitions.Store(version, data)
	return nil
}

func (c connection) Definition(_ context.Context, version string) ([]byte, error) {
	if data, found := c.w.store.definitions.Load(version); found {
		return data.([]byte), nil
	}
	return nil, streams.ErrNotFound
}

func (connection) Blob(context.Context, string) ([]byte, error) { return nil, streams.ErrNotFound }
func (connection) EnsureQueue(context.Context, string) error    { return nil }
func (connection) Emit(events.Key, string, []byte)              {}
func (connection) WriteSubject(key events.Key) string           { return "write." + string(key) }
func (connection) ChunkSubject(key events.Key, _ string) string { return "chunk." + string(key) }
