package streams

import (
	"context"
	"iter"
	"sync/atomic"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/foldgraph/foldgraph/streams/internal/link"
)

// Keyspace is a stream of the truth that holds revisioned keys. A key is a subject, and each
// of its messages is a revision, put by compare-and-set. The stream is created by the first
// put, and until then reads as an empty one. It is safe for concurrent use.
type Keyspace struct {
	store  *Store
	config jetstream.StreamConfig
	exists atomic.Bool
}

// Revision is one value of a key. Seq rises over all keys of a [Keyspace], and is 0 for none.
type Revision struct {
	Key  string
	Seq  uint64
	Data []byte
}

// MemoryKeys returns the keyspace of memory items, which keeps every revision.
func (s *Store) MemoryKeys() *Keyspace {
	return &Keyspace{store: s, config: s.names.MemoryConfig(s.shape())}
}

// Last returns the last revision of the keys that match filter, from the stream's leader.
func (k *Keyspace) Last(ctx context.Context, filter string) (Revision, error) {
	m, err := k.store.link.Last(ctx, k.config.Name, filter)
	if err == nil || link.IsNoStream(err) {
		k.exists.Store(err == nil)
	}
	return Revision{Key: m.Subject, Seq: m.Seq, Data: m.Data}, link.UnlessNoStream(err)
}

// Put stores data as a key's next revision and returns its sequence, or fails with [ErrConflict]
// if the last one is not at expect. If the same bytes follow expect already, it stores nothing
// and succeeds: they may be from an attempt whose acknowledgement was lost.
func (k *Keyspace) Put(ctx context.Context, key string, expect uint64, data []byte) (uint64, error) {
	if err := k.store.writable(); err != nil {
		return 0, err
	}
	if !k.exists.Load() {
		if err := k.store.link.EnsureStream(ctx, k.config); err != nil {
			return 0, err
		}
		k.exists.Store(true)
	}
	m := &outgoing{subject: key, data: data}
	err := k.store.swap(ctx, k.config.Name, m, expect)
	return m.seq, err
}

// Scan yields in order the revisions that match filter, from after+1 to upTo, which
// must be no later than one that [Keyspace.Last] has returned. It ends after an error.
func (k *Keyspace) Scan(ctx context.Context, filter string, after, upTo uint64) iter.Seq2[Revision, error] {
	return func(yield func(Revision, error) bool) {
		for m, err := range merge(ctx, bySequence, k.store.scan(k.config.Name, filter, after, upTo)) {
			if link.IsNoStream(err) || !yield(Revision{Key: m.Subject, Seq: m.Seq, Data: m.Data}, err) {
				return
			}
		}
	}
}

// Erase removes a revision, and overwrites its bytes. For that the server rewrites
// its block, of up to 8 MiB.
func (k *Keyspace) Erase(ctx context.Context, seq uint64) error {
	return k.store.link.Remove(ctx, k.config.Name, seq, true)
}

// EraseKeys erases every revision of the keys that match filter, and that chosen accepts.
func (k *Keyspace) EraseKeys(ctx context.Context, filter string, chosen func(key string) bool) error {
	keys, err := k.store.link.Subjects(ctx, k.config.Name, filter)
	if err != nil {
		return link.UnlessNoStream(err)
	}
	for _, key := range keys {
		if !chosen(key) {
			continue
		}
		if err := k.store.removeSpan(ctx, k.config.Name, key, span{below: link.Everything}, true); err != nil {
			return err
		}
	}
	return nil
}
