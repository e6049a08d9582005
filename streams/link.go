package streams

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
	"go.uber.org/zap"

	"github.com/foldgraph/foldgraph/internal/leaf/clock"
)

// patience is how long a call keeps trying without progress. It covers an
// election, a restart or a takeover.
const patience = 30 * time.Second

// pingEvery finds a server that has gone silent well within patience: the client
// moves on after three such intervals. By default that takes six minutes.
const pingEvery = 4 * time.Second

// maxAPICalls bounds the calls that wait for the server's API at once. It queues
// them without regard to their timeouts, so past some number every answer would
// come too late, and the retries would keep it so.
const maxAPICalls = 64

// link is a connection, with what a call needs to outlast a break in it.
type link struct {
	conn *nats.Conn
	// attempt is how long one request waits for its answer.
	attempt time.Duration
	life    context.Context // ends when the store closes
	end     context.CancelFunc
	session atomic.Pointer[session]
	running sync.WaitGroup

	mailboxes chan *mailbox // idle ones
	apiCalls  chan struct{} // holds one for each in flight
}

// session is a stretch of time in which the connection did not break.
type session struct {
	context.Context
	end        context.CancelFunc
	began      time.Time
	reconnects uint64
	connected  bool
}

func commonOptions(log *zap.Logger) []nats.Option {
	return []nats.Option{
		nats.Name("foldgraph"), nats.MaxReconnects(-1),
		nats.ErrorHandler(func(_ *nats.Conn, _ *nats.Subscription, err error) {
			log.Warn("NATS reported an error", zap.Error(err))
		}),
	}
}

func newLink(conn *nats.Conn, attempt time.Duration) *link {
	l := &link{conn: conn, attempt: attempt, mailboxes: make(chan *mailbox, idleMailboxes), apiCalls: make(chan struct{}, maxAPICalls)}
	l.life, l.end = context.WithCancel(context.Background())
	changes := conn.StatusChanged(nats.CONNECTED, nats.RECONNECTING, nats.DISCONNECTED, nats.CLOSED)
	l.observe()
	l.running.Go(func() {
		defer conn.RemoveStatusListener(changes)
		for l.life.Err() == nil {
			select {
			case <-changes:
				l.observe()
			case <-l.life.Done():
			}
		}
	})
	return l
}

// observe starts a new session if the connection has broken or come back.
func (l *link) observe() {
	if l.conn.IsClosed() {
		l.end()
	}
	next := &session{began: time.Now(), connected: l.conn.IsConnected(), reconnects: l.conn.Stats().Reconnects}
	last := l.session.Load()
	if last != nil && last.connected == next.connected && last.reconnects == next.reconnects {
		return
	}
	next.Context, next.end = context.WithCancel(l.life)
	l.session.Store(next)
	if last != nil {
		last.end()
	}
}

// connected waits for a connection. What is sent without one is buffered, and
// would arrive beside the copy that a retry sends.
func (l *link) connected(ctx context.Context) (*session, error) {
	for {
		current := l.session.Load()
		switch {
		case ctx.Err() != nil:
			return nil, ctx.Err()
		case l.life.Err() != nil:
			return nil, ErrClosed
		case current.connected:
			return current, nil
		}
		select {
		case <-current.Done():
		case <-ctx.Done():
		case <-time.After(l.attempt):
			return nil, nats.ErrDisconnected
		}
	}
}

// inTurn makes one attempt at the server's API, once few enough others do.
func (l *link) inTurn(ctx context.Context, attempt func() error) error {
	current, err := l.connected(ctx)
	if err != nil {
		return err
	}
	select {
	case l.apiCalls <- struct{}{}:
		defer func() { <-l.apiCalls }()
		return attempt()
	case <-current.Done():
		return errNoAnswer
	case <-ctx.Done():
		return ctx.Err()
	}
}

// retry calls op until it succeeds, fails for good, or has failed for too long.
func (l *link) retry(ctx context.Context, op func() error) error {
	var failing time.Time
	for pause := time.Millisecond; ; pause = min(2*pause, 250*time.Millisecond) {
		err := op()
		switch {
		case err == nil:
			return nil
		case ctx.Err() != nil:
			return ctx.Err()
		case l.life.Err() != nil:
			return ErrClosed
		case !transient(err):
			return explain(err)
		case failing.IsZero():
			failing = time.Now()
		case time.Since(failing) > patience:
			return fmt.Errorf("%w: gave up after %v: %s", ErrUnavailable, patience, err.Error())
		}
		if !clock.Sleep(ctx, pause/2+rand.N(pause)) {
			return ctx.Err()
		}
	}
}

// retryLibrary is retry for a call into the client library, which would wait
// out its timeout for an answer that a broken connection has lost.
func (l *link) retryLibrary(ctx context.Context, limit time.Duration, op func(context.Context) error) error {
	return l.retry(ctx, func() error {
		current, err := l.connected(ctx)
		if err != nil {
			return err
		}
		attempt, cancel := context.WithTimeout(ctx, limit)
		defer cancel()
		defer context.AfterFunc(current, cancel)()
		err = op(attempt)
		if err != nil && (current.Err() != nil || !l.conn.IsConnected()) && codeOf(err) == 0 {
			return errors.Join(errNoAnswer, err)
		}
		return err
	})
}

// silence explains why subject got no answer. The server reports a missing
// permission to the connection, and not to the request.
func (l *link) silence(subject string) error {
	if err := l.conn.LastError(); errors.Is(err, nats.ErrPermissionViolation) && strings.Contains(err.Error(), `"`+subject+`"`) {
		return err
	}
	return errNoAnswer
}

func (l *link) close() {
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
