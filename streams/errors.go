package streams

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

var (
	// ErrNoStore means that Open found no store, in a mode that creates none.
	ErrNoStore = errors.New("no foldgraph store")
	// ErrUnfit means that Open refused a directory, a server or a stream.
	ErrUnfit = errors.New("cannot hold a foldgraph store")
	// ErrConflict means that a compare-and-set lost: the thread has another head.
	ErrConflict = errors.New("another record was committed first")
	// ErrNotFound means that there is no such definition, deployment, queue or blob.
	ErrNotFound = errors.New("not found")
	// ErrFull means that the store is at its limit, and refused what was sent.
	ErrFull = errors.New("the store is full")
	// ErrTooLarge means that a value is past a limit, which the error names.
	ErrTooLarge = errors.New("too large")
	// ErrDamaged means that stored bytes are missing, or do not match their digest.
	ErrDamaged = errors.New("stored data is damaged")
	// ErrReadOnly means that the store's [Mode] does not allow the call.
	ErrReadOnly = errors.New("the store was not opened for this kind of change")
	// ErrUnavailable means that JetStream gave no answer for half a minute. What
	// was sent may have been stored.
	ErrUnavailable = errors.New("JetStream is unavailable")
	// ErrClosed means that the store or its connection has been closed.
	ErrClosed = errors.New("the store is closed")
	// ErrNoRunner means that no process attends as that runner.
	ErrNoRunner = errors.New("the runner is gone")
)

// errNoAnswer means that a request may or may not have taken effect.
var errNoAnswer = errors.New("no answer from the server")

// The server's error codes that the client library does not name.
const (
	codeNoResources       jetstream.ErrorCode = 10023
	codeAccountFull       jetstream.ErrorCode = 10002
	codeStorageFull       jetstream.ErrorCode = 10047
	codeStoreFailed       jetstream.ErrorCode = 10077
	codeMessageTooLarge   jetstream.ErrorCode = 10054
	codeWrongLastID       jetstream.ErrorCode = 10070
	codeWrongLastSequence jetstream.ErrorCode = 10071
	codeSubjectInFlight   jetstream.ErrorCode = 10164
	codeIDInFlight        jetstream.ErrorCode = 10158
	codeBatchIncomplete   jetstream.ErrorCode = 10176
	codeTooManyBatches    jetstream.ErrorCode = 10210
	codeTooManyRequests   jetstream.ErrorCode = 10167
	codeNoCluster         jetstream.ErrorCode = 10008
	codeNotLeader         jetstream.ErrorCode = 10009
	codeNoPeers           jetstream.ErrorCode = 10005
	codeStreamOffline     jetstream.ErrorCode = 10118
	codeConsumerOffline   jetstream.ErrorCode = 10119
)

func codeOf(err error) jetstream.ErrorCode {
	if refusal, ok := errors.AsType[*jetstream.APIError](err); ok {
		return refusal.ErrorCode
	}
	return 0
}

// lacksJetStream is also what a server that is shutting down seems to do.
func lacksJetStream(err error) bool {
	code := codeOf(err)
	return code == jetstream.JSErrCodeJetStreamNotEnabled || code == jetstream.JSErrCodeJetStreamNotEnabledForAccount ||
		errors.Is(err, nats.ErrNoResponders)
}

// storeFailed looks at the text, since one code covers every fault of a stream's files.
func storeFailed(err error, word string) bool {
	return codeOf(err) == codeStoreFailed && strings.Contains(err.Error(), word)
}

// transient reports whether the same request may succeed if it is sent again.
func transient(err error) bool {
	switch codeOf(err) {
	case codeSubjectInFlight, codeIDInFlight, codeBatchIncomplete, codeTooManyBatches, codeTooManyRequests,
		codeNoCluster, codeNotLeader, codeStreamOffline, codeConsumerOffline:
		return true
	}
	if lacksJetStream(err) || storeFailed(err, "closed") {
		return true
	}
	for _, passing := range []error{
		errNoAnswer, context.DeadlineExceeded, nats.ErrTimeout, nats.ErrDisconnected,
		nats.ErrReconnectBufExceeded, nats.ErrConnectionReconnecting, jetstream.ErrNoStreamResponse,
	} {
		if errors.Is(err, passing) {
			return true
		}
	}
	return false
}

// explain turns a refusal that a caller can act on into one of our errors.
func explain(err error) error {
	switch code := codeOf(err); {
	case code == codeNoResources, code == codeAccountFull, code == codeStorageFull, storeFailed(err, "maximum"), storeFailed(err, "no space"):
		if !errors.Is(err, ErrFull) {
			return fmt.Errorf("%w (%w); delete or prune threads, free disk space, or raise the limit", ErrFull, err)
		}
	case code == codeMessageTooLarge, errors.Is(err, nats.ErrMaxPayload):
		if !errors.Is(err, ErrTooLarge) {
			return fmt.Errorf("%w for one message: %w", ErrTooLarge, err)
		}
	case errors.Is(err, nats.ErrConnectionClosed):
		return ErrClosed
	}
	return err
}

func isNoStream(err error) bool { return codeOf(err) == jetstream.JSErrCodeStreamNotFound }
