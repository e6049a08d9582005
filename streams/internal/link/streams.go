package link

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/nats-io/nats.go/jetstream"
)

// ErrNoJetStream means that JetStream is off for a server or for an account.
var ErrNoJetStream = errors.New("JetStream is off")

// EnsureStream creates a stream, unless it exists.
func (l *Link) EnsureStream(ctx context.Context, want jetstream.StreamConfig) error {
	_, err := l.FindStream(ctx, want, true)
	return err
}

// FindStream describes a stream, and first creates it if it may.
func (l *Link) FindStream(
	ctx context.Context, want jetstream.StreamConfig, create bool,
) (*jetstream.StreamInfo, error) {
	return l.findStream(ctx, want, create, false)
}

// ProbeStream is FindStream on a server that may have no JetStream at all. It
// then fails with [ErrNoJetStream], where other calls would wait for a restart.
func (l *Link) ProbeStream(
	ctx context.Context, want jetstream.StreamConfig, create bool,
) (*jetstream.StreamInfo, error) {
	return l.findStream(ctx, want, create, true)
}

func (l *Link) findStream(
	ctx context.Context, want jetstream.StreamConfig, create, probe bool,
) (info *jetstream.StreamInfo, err error) {
	started := time.Now()
	err = l.Do(ctx, func(ctx context.Context) error {
		stream, err := l.JS.Stream(ctx, want.Name)
		if IsNoStream(err) && create {
			stream, err = l.JS.CreateStream(ctx, want)
		}
		patient := time.Since(started) < serverAttempt // a cluster may still be forming
		switch code := CodeOf(err); {
		case err == nil:
			info = stream.CachedInfo()
		case code == jetstream.JSErrCodeStreamNameInUse, code == codeNoPeers && patient:
			return ErrNoAnswer // to look again
		case probe && lacksJetStream(err) && (!patient || l.Conn.ConnectedClusterName() == ""):
			return ErrNoJetStream
		case errors.Is(err, context.DeadlineExceeded):
			if denied := l.Silence(apiInfo + want.Name); !errors.Is(denied, ErrNoAnswer) {
				return denied
			}
			return l.Silence("$JS.API.STREAM.CREATE." + want.Name)
		}
		return err
	})
	if err != nil {
		return nil, fmt.Errorf("open the stream %s: %w", want.Name, explainCreation(err, want.MaxBytes))
	}
	return info, nil
}

// Consumer looks up a durable consumer. [IsNoConsumer] tells if there is none.
func (l *Link) Consumer(ctx context.Context, stream, name string) (consumer jetstream.Consumer, _ error) {
	err := l.Do(ctx, func(ctx context.Context) (err error) {
		consumer, err = l.JS.Consumer(ctx, stream, name)
		if errors.Is(err, context.DeadlineExceeded) {
			return l.Silence("$JS.API.CONSUMER.INFO." + stream + "." + name)
		}
		return err
	})
	return consumer, err
}

// EnsureConsumer creates a consumer, unless another process has made it first.
func (l *Link) EnsureConsumer(ctx context.Context, stream string, config jetstream.ConsumerConfig) error {
	return l.Do(ctx, func(ctx context.Context) error {
		_, err := l.JS.CreateConsumer(ctx, stream, config)
		if errors.Is(err, jetstream.ErrConsumerExists) {
			return nil
		}
		return err
	})
}

// IsNoConsumer reports whether the server said that a consumer, or its stream, does not exist.
func IsNoConsumer(err error) bool {
	return IsNoStream(err) || errors.Is(err, jetstream.ErrConsumerNotFound)
}
