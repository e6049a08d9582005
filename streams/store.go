package streams

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/internal/leaf/phrase"
	"github.com/foldgraph/foldgraph/streams/internal/embedded"
	"github.com/foldgraph/foldgraph/streams/internal/layout"
	"github.com/foldgraph/foldgraph/streams/internal/link"
)

// Store is an open foldgraph store. It is safe for concurrent use.
type Store struct {
	cfg      Config
	link     *link.Link
	embedded *embedded.Supervisor // nil on an existing server
	names    layout.Layout
	replicas int
	streams  []string
	maxBytes int64 // on an existing server, the limit of which the log has its share
	// maxMsgSize is the largest message that every stream of the truth takes.
	maxMsgSize int

	groups      sync.Map // a *group for each stream, by its name
	pacer       pacer
	batchPrefix string
	batches     atomic.Uint64
	scans       chan struct{}
	uploads     chan struct{}
	live        liveSubjects
	warmth      warmth
	positions   *Keyspace       // of the triggers; it keeps only each key's last revision
	trimming    sync.Mutex      // of the bounded streams
	shown       []atomic.Uint64 // for each event stream, a sequence that its leader has reached
	notices     noticeIndex
	queues      sync.Map    // when each queue was last seen to exist
	asyncTasks  atomic.Bool // the stream of tasks was then not synced

	close func() error
}

// Open opens the store that asked describes. The context bounds only the opening.
func Open(ctx context.Context, asked Config) (*Store, error) {
	cfg := asked.withDefaults()
	if err := cfg.validate(); err != nil {
		return nil, err
	}
	s := &Store{cfg: cfg, names: layout.New(cfg.Namespace, cfg.Partitions, cfg.Streams), replicas: cfg.Replicas}
	s.maxBytes, s.maxMsgSize = cfg.MaxBytes, maxMessageBytes
	s.scans, s.uploads = make(chan struct{}, maxScans), make(chan struct{}, maxUploads)
	s.live.subjects = map[string]*liveSubject{}
	s.close = sync.OnceValue(s.shutdown)
	err := s.connect(ctx)
	if err == nil {
		err = s.loadLayout(ctx, asked)
	}
	if err != nil {
		return nil, errors.Join(err, s.Close())
	}
	s.prepareAppends()
	s.positions = &Keyspace{store: s, config: s.names.PositionConfig(s.shape())}
	return s, nil
}

func (s *Store) prepareAppends() {
	s.streams = s.names.EventStreams()
	s.shown = make([]atomic.Uint64, len(s.streams))
	s.batchPrefix = rand.Text()[:8]
	s.pacer = pacer{replicated: s.replicas > 1, lazy: func() bool { return s.cfg.LazySync }}
	if s.embedded != nil {
		s.pacer = pacer{known: true, lazy: func() bool { return s.embedded.Lazy() || s.embedded.NearlyFull() }}
	}
}

func (s *Store) streamFor(key events.Key) string {
	return s.streams[s.names.StreamOf[s.names.Partition(key)]]
}

// mayRead refuses a key that is not one, and a store that has not read its layout.
func (s *Store) mayRead(key events.Key) error {
	if !layout.IsKey(key) {
		return fmt.Errorf("%q is not a thread's key", key)
	}
	return s.knowsLayout()
}

func (s *Store) knowsLayout() error {
	if s.cfg.Mode == Worker && s.embedded == nil {
		return errors.New("a store that is opened as a worker cannot reach the log")
	}
	return nil
}

func (s *Store) mayChange(key events.Key) error { return cmp.Or(s.writable(), s.mayRead(key)) }

func (s *Store) writable() error {
	if s.cfg.Mode >= ReadOnly {
		return ErrReadOnly
	}
	return nil
}

func (s *Store) connect(ctx context.Context) error {
	conn := s.cfg.Conn
	var err error
	switch {
	case s.cfg.embedded():
		conn, err = s.dialEmbedded(ctx)
	case conn == nil:
		conn, err = s.dial()
	}
	if err != nil {
		return err
	}
	s.link = link.New(conn, s.cfg.Domain)
	return nil
}

// Close ends calls in flight with [ErrClosed]. If this process serves the
// directory, another that has it open takes over.
func (s *Store) Close() error { return s.close() }

func (s *Store) shutdown() error {
	if s.link != nil {
		s.link.Close()
		if conn := s.link.Conn; s.cfg.Conn == nil {
			if conn.IsConnected() {
				_ = conn.FlushTimeout(time.Second) // a last chance for chunks and acks, which may be lost
			}
			conn.Close()
		}
	}
	if s.embedded != nil {
		return s.embedded.Close()
	}
	return nil
}

// Conn returns the store's connection. It and its subscriptions outlive a takeover.
func (s *Store) Conn() *nats.Conn { return s.link.Conn }

// JetStream returns a client on the store's connection. See [Store.Retry].
func (s *Store) JetStream() jetstream.JetStream { return s.link.JS }

// Retry calls op, which uses [Store.JetStream] and is safe to repeat, until it
// gets past an election, a restart or a takeover. The context that op receives
// ends after a few seconds, or when the connection breaks.
func (s *Store) Retry(ctx context.Context, op func(context.Context) error) error {
	return s.link.Do(ctx, op)
}

// Namespace returns the first token of every subject, such as "fg".
func (s *Store) Namespace() string { return s.cfg.Namespace }

// Replicas returns how many servers hold each event.
func (s *Store) Replicas() int { return s.replicas }

// URL returns where other clients reach the server. It holds no credentials.
func (s *Store) URL() string {
	switch {
	case s.embedded != nil:
		return s.embedded.URL()
	case s.cfg.Conn != nil:
		return phrase.WithoutCredentials(s.cfg.Conn.ConnectedUrl())
	}
	return phrase.WithoutCredentials(s.cfg.URL)
}

// Token returns the embedded server's token, or "" on an existing server.
func (s *Store) Token() string {
	if s.embedded == nil {
		return ""
	}
	return s.embedded.Token()
}

// WriteSubject returns the subject of a thread's write events.
func (s *Store) WriteSubject(key events.Key) string { return s.names.Write(key) }

// ChunkSubject returns the subject of a task's live chunks. Each is JSON, or else text.
func (s *Store) ChunkSubject(key events.Key, ticket string) string { return s.names.Chunk(key, ticket) }
