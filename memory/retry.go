package memory

import (
	"context"
	"errors"
	"math/rand/v2"
	"net/http"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

const (
	// patience outlasts a few elections, each of which may take nine seconds.
	patience     = 30 * time.Second
	firstTimeout = time.Second
	lastTimeout  = 8 * time.Second
	longestPause = 250 * time.Millisecond
)

// Server error codes that the client does not name.
const (
	codeWriteInFlight jetstream.ErrorCode = 10164
	codeOutOfSpace    jetstream.ErrorCode = 10023
	codeStoreFailed   jetstream.ErrorCode = 10077
)

var errBehind = errors.New("the server is behind the stream")

// persist repeats an attempt that is safe to repeat while the store is away.
func persist(ctx context.Context, attempt func(context.Context) error) error {
	deadline := time.Now().Add(patience)
	timeout, pause := firstTimeout, time.Millisecond
	for {
		bounded, cancel := context.WithTimeout(ctx, timeout)
		err := attempt(bounded)
		cancel()
		switch {
		case err == nil:
			return nil
		case ctx.Err() != nil:
			return ctx.Err()
		case errors.Is(err, nats.ErrMaxPayload):
			return invalid("the item's name, writer and vector are over the NATS server's max_payload: %w", err)
		case !passing(err):
			return fail(ErrUnavailable, "the memory store refused the call: %w", err)
		case time.Now().After(deadline):
			return fail(ErrUnavailable, "the memory store has not answered for %s; check that NATS is up: %w", patience, err)
		case errors.Is(err, context.DeadlineExceeded):
			timeout = min(2*timeout, lastTimeout)
		}
		if err := sleep(ctx, pause/2+rand.N(pause)); err != nil {
			return err
		}
		pause = min(2*pause, longestPause)
	}
}

// passing reports whether err may go away by itself.
func passing(err error) bool {
	refusal, refused := errors.AsType[*jetstream.APIError](err)
	if !refused {
		return !errors.Is(err, nats.ErrConnectionClosed) && !errors.Is(err, nats.ErrConnectionDraining)
	}
	switch refusal.ErrorCode {
	case codeWriteInFlight:
		return true
	case codeOutOfSpace, codeStoreFailed:
		return false
	}
	return refusal.Code == http.StatusServiceUnavailable || refusal.Code == http.StatusTooManyRequests
}

func codeOf(err error) jetstream.ErrorCode {
	if refusal, ok := errors.AsType[*jetstream.APIError](err); ok {
		return refusal.ErrorCode
	}
	return 0
}

func sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-time.After(d):
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}
