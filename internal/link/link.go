package link

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/foldgraph/foldgraph/internal/leaf/clock"
)

// Patience is how long a call keeps trying without progress. It covers an
// election, a restart or a takeover.
const Patience = 30 * time.Second

// How long one request waits. One server seldom loses an answer but with its
// connection, which is noticed at once; a cluster loses some in every election.
const (
	serverAttempt  = 5 * time.Second
	clusterAttempt = 2 * time.Second
)

// maxAPICalls bounds the calls that wait for the server's API at once. It queues
// them without regard to their timeouts, so past some number every answer would
// come too late, and the retries would keep it so.
const maxAPICalls = 64

// Link is a connection, with what a call needs to outlast a break in it.
type Link struct {
	Conn *nats.Conn
	JS   jetstream.JetStream // for use within [Link.Do]
	// Attempt is how long one request waits for its answer.
	Attempt time.Duration
	Life    context.Context // ends when the link or its connection closes
	end     context.CancelFunc
	session atomic.Pointer[Session]
	running sync.WaitGroup

	mailboxes chan *Mailbox // idle ones
	apiCalls  chan struct{} // holds one for each in flight
}

// Session is a stretch of time in which the connection did not break.
type Session struct {
	context.Context
	end        context.CancelFunc
	Began      time.Time
	Reconnects uint64
	connected  bool
}

// New watches a connection until [Link.Close], which leaves it open.
func New(conn *nats.Conn) *Link {
	l := &Link{Conn: conn, Attempt: serverAttempt, mailboxes: make(chan *Mailbox, idleMailboxes), apiCalls: make(chan struct{}, maxAPICalls)}
	if conn.ConnectedClusterName() != "" {
		l.Attempt = clusterAttempt
	}
	l.JS, _ = jetstream.New(conn) // only an option can fail
	l.Life, l.end = context.WithCancel(context.Background())
	changes := conn.StatusChanged(nats.CONNECTED, nats.RECONNECTING, nats.DISCONNECTED, nats.CLOSED)
	l.observe()
	l.running.Go(func() {
		defer conn.RemoveStatusListener(changes)
		for l.Life.Err() == nil {
			select {
			case <-changes:
				l.observe()
			case <-l.Life.Done():
			}
		}
	})
	return l
}

// observe starts a new session if the connection has broken or come back.
func (l *Link) observe() {
	if l.Conn.IsClosed() {
		l.end()
	}
	next := &Session{Began: time.Now(), connected: l.Conn.IsConnected(), Reconnects: l.Conn.Stats().Reconnects}
	last := l.session.Load()
	if last != nil && last.connected == next.connected && last.Reconnects == next.Reconnects {
		return
	}
	next.Context, next.end = context.WithCancel(l.Life)
	l.session.Store(next)
	if last != nil {
		last.end()
	}
}

// IsUp reports whether the connection was whole when last seen. It takes no lock.
func (l *Link) IsUp() bool { return l.session.Load().connected }

// Connected waits for a connection. What is sent without one is buffered, and
// would arrive beside the copy that a retry sends.
func (l *Link) Connected(ctx context.Context) (*Session, error) {
	for {
		current := l.session.Load()
		switch {
		case ctx.Err() != nil:
			return nil, ctx.Err()
		case l.Life.Err() != nil:
			return nil, ErrClosed
		case current.connected:
			return current, nil
		}
		select {
		case <-current.Done():
		case <-ctx.Done():
		case <-time.After(l.Attempt):
			return nil, nats.ErrDisconnected
		}
	}
}

// inTurn makes one attempt at the server's API, once few enough others do.
func (l *Link) inTurn(ctx context.Context, attempt func() error) error {
	current, err := l.Connected(ctx)
	if err != nil {
		return err
	}
	select {
	case l.apiCalls <- struct{}{}:
		defer func() { <-l.apiCalls }()
		return attempt()
	case <-current.Done():
		return ErrNoAnswer
	case <-ctx.Done():
		return ctx.Err()
	}
}

// Retry calls op until it succeeds, fails for good, or has failed for too long.
func (l *Link) Retry(ctx context.Context, op func() error) error {
	var failing time.Time
	for pause := time.Millisecond; ; pause = min(2*pause, 250*time.Millisecond) {
		err := op()
		switch {
		case err == nil:
			return nil
		case ctx.Err() != nil:
			return ctx.Err()
		case l.Life.Err() != nil:
			return ErrClosed
		case !Transient(err):
			return Explain(err)
		case failing.IsZero():
			failing = time.Now()
		case time.Since(failing) > Patience:
			return fmt.Errorf("%w: gave up after %v: %s", ErrUnavailable, Patience, err.Error())
		}
		if !clock.Sleep(ctx, pause/2+rand.N(pause)) {
			return ctx.Err()
		}
	}
}

// Do is Retry for a call into the client library, which would wait out its
// timeout for an answer that a broken connection has lost.
func (l *Link) Do(ctx context.Context, op func(context.Context) error) error {
	return l.DoWithin(ctx, l.Attempt, op)
}

// DoWithin is Do with another limit on each attempt.
func (l *Link) DoWithin(ctx context.Context, limit time.Duration, op func(context.Context) error) error {
	return l.Retry(ctx, func() error {
		current, err := l.Connected(ctx)
		if err != nil {
			return err
		}
		attempt, cancel := context.WithTimeout(ctx, limit)
		defer cancel()
		defer context.AfterFunc(current, cancel)()
		err = op(attempt)
		if err != nil && (current.Err() != nil || !l.Conn.IsConnected()) && CodeOf(err) == 0 {
			return errors.Join(ErrNoAnswer, err)
		}
		return err
	})
}

// Silence explains why subject got no answer. The server reports a missing
// permission to the connection, and not to the request.
func (l *Link) Silence(subject string) error {
	if err := l.Conn.LastError(); errors.Is(err, nats.ErrPermissionViolation) && strings.Contains(err.Error(), `"`+subject+`"`) {
		return err
	}
	return ErrNoAnswer
}

// Close ends the calls in flight with [ErrClosed].
func (l *Link) Close() {
	l.end()
	l.running.Wait()
	for {
		select {
		case box := <-l.mailboxes:
			box.discard()
		default:
			return
		}
	}
}
