package memory

import (
	"cmp"
	"context"
	"sync/atomic"
	"time"

	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/internal/leaf/refusal"
	"github.com/foldgraph/foldgraph/streams"
)

// Options configure a [Memory].
type Options struct {
	// Embedder makes the vectors of items and queries. Without one, a query
	// ranks by keywords.
	Embedder Embedder
}

// Memory is the shared items of one store. It is safe for concurrent use.
type Memory struct {
	log      *log
	embedder Embedder
	indexes  *indexes
	closed   *atomic.Bool
	scope    scope
	now      func() events.Time
}

// New returns the memory of a store. It makes no request and starts no
// goroutine; the first write creates the stream.
func New(store *streams.Store, options Options) *Memory {
	return &Memory{
		log:      newLog(store),
		embedder: options.Embedder,
		indexes:  new(indexes),
		closed:   new(atomic.Bool),
		now:      func() events.Time { return events.TimeOf(time.Now()) },
	}
}

// Close frees the index and the embedder's idle connections, and refuses
// further calls. It leaves the store open.
func (m *Memory) Close() {
	m.closed.Store(true)
	m.indexes.clear()
	if endpoint, ok := m.embedder.(*endpoint); ok {
		endpoint.client.CloseIdleConnections()
	}
}

func (m *Memory) checkOpen() error {
	if m.closed.Load() {
		return fail(ErrUnavailable, "memory is closed")
	}
	return nil
}

// Get returns an item, or [ErrNotFound].
func (m *Memory) Get(ctx context.Context, ns Namespace, key string) (Item, error) {
	if err := cmp.Or(checkName(ns, key), m.scope.check(ns)); err != nil {
		return Item{}, err
	}
	head, _, err := m.head(ctx, m.log.subjects.item(ns, key))
	if err != nil {
		return Item{}, err
	}
	if !head.live(m.now()) {
		m.eraseIfExpired(ctx, head)
		return Item{}, notFound(ns, key)
	}
	c, err := m.log.content(ctx, head)
	if err != nil {
		return Item{}, err
	}
	return head.item(c), nil
}

// head returns an item's last revision, or nil, and its sequence.
func (m *Memory) head(ctx context.Context, subject string) (*record, uint64, error) {
	if err := m.checkOpen(); err != nil {
		return nil, 0, err
	}
	msg, err := m.log.last(ctx, subject)
	if err != nil || msg.Seq == 0 {
		return nil, 0, err
	}
	r, err := decodeRecord(msg)
	return r, msg.Seq, err
}

// eraseIfExpired erases an expired item that a read has met, if this process may write.
func (m *Memory) eraseIfExpired(ctx context.Context, head *record) {
	if head != nil && head.hasContent() && !head.live(m.now()) && m.log.store.Writable() {
		_ = m.eraseIfEnded(ctx, m.log.subjects.item(head.Namespace, head.Key)) // the read does not depend on it
	}
}

func notFound(ns Namespace, key string) error {
	return fail(ErrNotFound, "there is no item %.80q in %s", key, ns)
}

func checkPage(limit, offset int) error {
	if limit < 0 || offset < 0 {
		return refusal.WrongCall("a limit or an offset cannot be negative, and this one is %d", min(limit, offset))
	}
	return nil
}
