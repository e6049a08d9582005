package link

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

// Package streams hands these on to its callers, and says what each means.
var (
	ErrNoStore     = errors.New("no foldgraph store")
	ErrUnfit       = errors.New("cannot hold a foldgraph store")
	ErrFull        = errors.New("the store is full")
	ErrTooLarge    = errors.New("too large")
	ErrDamaged     = errors.New("stored data is damaged")
	ErrUnavailable = errors.New("JetStream is unavailable")
	ErrClosed      = errors.New("the store is closed")
)

// ErrNoAnswer means that a request may or may not have taken effect.
var ErrNoAnswer = errors.New("no answer from the server")

// The codes with which the server refuses a message whose expectation is wrong.
const (
	CodeWrongLastID       jetstream.ErrorCode = 10070
	CodeWrongLastSequence jetstream.ErrorCode = 10071
)

// CodeLimitRequired means that the account takes no stream without a size limit.
const CodeLimitRequired jetstream.ErrorCode = 10113

// The server's other error codes that the client library does not name.
const (
	codeNoResources     jetstream.ErrorCode = 10023
	codeAccountFull     jetstream.ErrorCode = 10002
	codeStorageFull     jetstream.ErrorCode = 10047
	codeStreamTooLarge  jetstream.ErrorCode = 10122
	codeStoreFailed     jetstream.ErrorCode = 10077
	codeMessageTooLarge jetstream.ErrorCode = 10054
	codeSubjectInFlight jetstream.ErrorCode = 10164
	codeIDInFlight      jetstream.ErrorCode = 10158
	codeBatchIncomplete jetstream.ErrorCode = 10176
	codeTooManyBatches  jetstream.ErrorCode = 10210
	codeTooManyRequests jetstream.ErrorCode = 10167
	codeNoCluster       jetstream.ErrorCode = 10008
	codeNotLeader       jetstream.ErrorCode = 10009
	codeNoPeers         jetstream.ErrorCode = 10005
	codeStreamOffline   jetstream.ErrorCode = 10118
	codeConsumerOffline jetstream.ErrorCode = 10119
)

// CodeOf returns the code of a refusal by the server, or 0 for any other error.
func CodeOf(err error) jetstream.ErrorCode {
	if refusal, ok := errors.AsType[*jetstream.APIError](err); ok {
		return refusal.ErrorCode
	}
	return 0
}

// lacksJetStream is also what a server that is shutting down seems to do.
func lacksJetStream(err error) bool {
	code := CodeOf(err)
	return code == jetstream.JSErrCodeJetStreamNotEnabled || code == jetstream.JSErrCodeJetStreamNotEnabledForAccount ||
		errors.Is(err, nats.ErrNoResponders)
}

// StoreFailed looks at the text, since one code covers every fault of a stream's files.
func StoreFailed(err error, word string) bool {
	return CodeOf(err) == codeStoreFailed && strings.Contains(err.Error(), word)
}

// Retriable reports whether the same request may succeed if it is sent again.
func Retriable(err error) bool {
	switch CodeOf(err) {
	case codeSubjectInFlight, codeIDInFlight, codeBatchIncomplete, codeTooManyBatches, codeTooManyRequests,
		codeNoCluster, codeNotLeader, codeStreamOffline, codeConsumerOffline:
		return true
	}
	if lacksJetStream(err) || StoreFailed(err, "closed") {
		return true
	}
	for _, transient := range []error{
		ErrNoAnswer, context.DeadlineExceeded, nats.ErrTimeout, nats.ErrDisconnected,
		nats.ErrReconnectBufExceeded, nats.ErrConnectionReconnecting, jetstream.ErrNoStreamResponse,
	} {
		if errors.Is(err, transient) {
			return true
		}
	}
	return false
}

// Explain turns a refusal that a caller can act on into one of our errors.
func Explain(err error) error {
	switch code := CodeOf(err); {
	case code == codeNoResources, code == codeAccountFull, code == codeStorageFull,
		StoreFailed(err, "maximum"), StoreFailed(err, "no space"):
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

// explainCreation says what to do about a stream that a limit did not let the server create.
func explainCreation(err error, maxBytes int64) error {
	switch code := CodeOf(err); {
	case code == CodeLimitRequired:
		return fmt.Errorf("%w; create the store with a size limit, which its streams share", err)
	case code == codeStreamTooLarge:
		return fmt.Errorf("%w; its share of the store's size limit is %d bytes, so give the store a lower limit",
			err, maxBytes)
	case code == codeStorageFull && maxBytes > 0:
		return fmt.Errorf("%w; or give the store a lower size limit, since this stream reserves %d bytes of it",
			err, maxBytes)
	}
	return err
}

// IsNoStream reports whether the server said that a stream does not exist.
func IsNoStream(err error) bool { return CodeOf(err) == jetstream.JSErrCodeStreamNotFound }

// UnlessNoStream treats a derived stream that does not exist as empty.
func UnlessNoStream(err error) error {
	if IsNoStream(err) {
		return nil
	}
	return err
}
