package link

import (
	"cmp"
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

// defaultMaxPayload stands until a server has given its own.
const defaultMaxPayload = 1 << 20

// Link is a connection, with what a call needs to outlast a break in it.
type Link struct {
	Conn *nats.Conn
	JS   jetstream.JetStream // for use within [Link.Do]
	// API is what the subjects of the JetStream API start with. [Link.Send] puts it in
	// the place of the usual "$JS.API.".
	API string
	// Attempt is how long one request waits for its answer.
	Attempt time.Duration
	Life    context.Context // ends when the link or its connection closes
	end     context.CancelFunc
	session atomic.Pointer[Session]
	running sync.WaitGroup

	inbox     *inbox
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
	maxPayload int // while it is not connected, that of the session before
}

// New watches a connection until [Link.Close], which leaves it open.
// It reaches the streams of a JetStream domain, if that is not empty.
func New(conn *nats.Conn, domain string) *Link {
	l := &Link{Conn: conn, API: jetstream.DefaultAPIPrefix, Attempt: serverAttempt}
	l.apiCalls = make(chan struct{}, maxAPICalls)
	l.inbox, l.mailboxes = newInbox(conn), make(chan *Mailbox, idleMailboxes)
	if conn.ConnectedClusterName() != "" {
		l.Attempt = clusterAttempt
	}
	if domain == "" {
		l.JS, _ = jetstream.New(conn) // only an option can fail
	} else {
		l.JS, _ = jetstream.NewWithDomain(conn, domain)
		l.API = "$JS." + domain + ".API."
	}
	l.Life, l.end = context.WithCancel(context.Background())
	changes := conn.StatusChanged(nats.CONNECTED, nats.RECONNECTING, nats.DISCONNECTED, nats.CLOSED)
	l.begin(&Session{maxPayload: defaultMaxPayload})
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
	connected, reconnects, last := l.Conn.IsConnected(), l.Conn.Stats().Reconnects, l.session.Load()
	if last.connected == connected && last.Reconnects == reconnects {
		return
	}
	l.begin(&Session{Reconnects: reconnects, maxPayload: last.maxPayload})
	if !connected {
		return
	}
	// The server sends an account's max_payload only after its first PONG, and closes the
	// connection for good at a larger message. If the flush fails, the break is observed next.
	ctx, cancel := context.WithTimeout(l.Life, l.Attempt)
	defer cancel()
	_ = l.Conn.FlushWithContext(ctx)
	maxPayload := cmp.Or(int(l.Conn.MaxPayload()), last.maxPayload)
	l.begin(&Session{Reconnects: reconnects, connected: true, maxPayload: maxPayload})
}

// begin ends the current session.
func (l *Link) begin(next *Session) {
	next.Began = time.Now()
	next.Context, next.end = context.WithCancel(l.Life)
	if last := l.session.Swap(next); last != nil {
		last.end()
	}
}

// MaxPayload returns the largest message that the server takes from this connection. It takes no lock.
func (l *Link) MaxPayload() int { return l.session.Load().maxPayload }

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
			return nil, l.disconnected()
		}
	}
}

// disconnected says why the last attempt to connect was refused, if it was.
func (l *Link) disconnected() error {
	if cause := l.Conn.LastError(); cause != nil {
		return fmt.Errorf("%w: %s", nats.ErrDisconnected, cause.Error())
	}
	return nats.ErrDisconnected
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
		case !Retriable(err):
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
	err := l.Conn.LastError()
	if !errors.Is(err, nats.ErrPermissionViolation) {
		return ErrNoAnswer
	}
	inbox := cmp.Or(l.Conn.Opts.InboxPrefix, "_INBOX")
	switch text := err.Error(); {
	case strings.Contains(text, `"`+subject+`"`), strings.Contains(text, `"`+l.inDomain(subject)+`"`):
		return err
	case strings.Contains(text, `Subscription to "`+inbox+"."):
		return fmt.Errorf("%w; give the inbox prefix that this user may subscribe to", err)
	}
	return ErrNoAnswer
}

// inDomain sends a call of the JetStream API to the link's domain.
func (l *Link) inDomain(subject string) string {
	if l.API == jetstream.DefaultAPIPrefix {
		return subject
	}
	if call, isAPI := strings.CutPrefix(subject, jetstream.DefaultAPIPrefix); isAPI {
		return l.API + call
	}
	return subject
}

// Close ends the calls in flight with [ErrClosed].
func (l *Link) Close() {
	l.end()
	l.running.Wait()
	l.inbox.close()
}
