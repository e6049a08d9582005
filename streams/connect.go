package streams

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/url"
	"strings"
	"sync"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/synadia-io/orbit.go/natscontext"
	"go.uber.org/zap"

	"github.com/foldgraph/foldgraph/internal/leaf/phrase"
	"github.com/foldgraph/foldgraph/streams/internal/embedded"
)

const (
	// pingEvery finds a server that has gone silent well within [link.Patience]: the client
	// moves on after three such intervals. By default that takes six minutes.
	pingEvery     = 4 * time.Second
	reconnectWait = 250 * time.Millisecond
	// repeatComplaint is how long the log stays silent about an error that it has just told.
	repeatComplaint = 10 * time.Second
)

// commonOptions make a connection outlast any outage, also one in which its credentials are refused.
func commonOptions(log *zap.Logger) []nats.Option {
	complaints := &complaints{log: log}
	return []nats.Option{
		nats.Name("foldgraph"), nats.MaxReconnects(-1), nats.IgnoreAuthErrorAbort(),
		nats.ErrorHandler(func(_ *nats.Conn, _ *nats.Subscription, err error) { complaints.tell(err) }),
	}
}

// complaints logs a connection's errors, which come again at each attempt to reconnect.
type complaints struct {
	log *zap.Logger

	mu     sync.Mutex
	last   string
	lastAt time.Time
}

func (c *complaints) tell(err error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if err.Error() == c.last && time.Since(c.lastAt) < repeatComplaint {
		return
	}
	c.last, c.lastAt = err.Error(), time.Now()
	switch {
	case refusesCredentials(err):
		c.log.Warn("NATS refuses the credentials; waiting until it takes them again", zap.Error(err))
	case errors.Is(err, nats.ErrMaxSubscriptionsExceeded):
		c.log.Error("NATS refused a subscription, so some calls get no answer; raise the account's limit",
			zap.Error(err))
	default:
		c.log.Warn("NATS reported an error", zap.Error(err))
	}
}

func refusesCredentials(err error) bool {
	return errors.Is(err, nats.ErrAuthorization) || errors.Is(err, nats.ErrAuthExpired) ||
		errors.Is(err, nats.ErrAuthRevoked) || errors.Is(err, nats.ErrAccountAuthExpired)
}

// dialEmbedded serves the store's directory, or connects to the process that does.
func (s *Store) dialEmbedded(ctx context.Context) (*nats.Conn, error) {
	supervisor, err := embedded.New(embedded.Config{
		Dir: s.cfg.Dir, Listen: s.cfg.Listen, Create: s.cfg.Mode == Create, Writer: s.cfg.Mode < ReadOnly,
		LazySync: s.cfg.LazySync, MustSync: s.cfg.MustSync, MaxBytes: s.cfg.MaxBytes, Logger: s.cfg.Logger,
	})
	if err != nil {
		return nil, err
	}
	s.embedded = supervisor
	return supervisor.Connect(ctx, commonOptions(s.cfg.Logger)...)
}

// dial connects to an existing server.
func (s *Store) dial() (*nats.Conn, error) {
	options := append(commonOptions(s.cfg.Logger), nats.ReconnectWait(reconnectWait), nats.PingInterval(pingEvery))
	options = append(options, s.cfg.Options...)
	if s.cfg.Context != "" {
		return s.dialContext(options)
	}
	conn, err := nats.Connect(s.cfg.URL, options...)
	if err != nil {
		return nil, fmt.Errorf("connect to NATS at %s: %w", phrase.WithoutCredentials(s.cfg.URL), explainConnect(err))
	}
	return conn, nil
}

// dialContext also fills in the URL and the domain that the context gives.
func (s *Store) dialContext(options []nats.Option) (*nats.Conn, error) {
	chooseServers := func(o *nats.Options) error {
		if s.cfg.URL != "" {
			o.Servers = strings.Fields(strings.ReplaceAll(s.cfg.URL, ",", " "))
		}
		if len(o.Servers) == 0 { // the client would try this machine
			return errors.New("it has no URL; add one with `nats context edit`")
		}
		return nil
	}
	conn, settings, err := natscontext.Connect(s.cfg.Context, append(options, chooseServers)...)
	if err == nil && settings.JSAPIPrefix != "" {
		conn.Close()
		err = errors.New("it has a JetStream API prefix, and the streams of a store must be in the user's own account")
	}
	if err != nil {
		return nil, fmt.Errorf("connect to NATS with the context %q: %w", s.cfg.Context, explainConnect(err))
	}
	s.cfg.URL, s.cfg.Domain = cmp.Or(s.cfg.URL, settings.URL), cmp.Or(s.cfg.Domain, settings.JSDomain)
	return conn, nil
}

// explainConnect leaves out the URL's credentials, which a parse error would quote.
func explainConnect(err error) error {
	if _, malformed := errors.AsType[*url.Error](err); malformed {
		return errors.New("want a URL such as nats://host:4222, with any special character in a password escaped")
	}
	if errors.Is(err, nats.ErrAuthorization) {
		return fmt.Errorf("%w; give the right credentials, or for an embedded server its token, as NATS_TOKEN", err)
	}
	return err
}
