package memory

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"sync/atomic"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/internal/leaf/refusal"
	"github.com/foldgraph/foldgraph/streams"
)

// errLost reports that another message won a compare-and-set.
var errLost = errors.New("lost a compare-and-set")

// log is the memory stream. Its methods ride out restarts and elections, and a
// stream that does not exist yet reads as an empty one.
type log struct {
	store    *streams.Store
	name     string
	subjects subjects
	exists   atomic.Bool
	batches  chan struct{} // holds one for each that is being read
}

func newLog(store *streams.Store) *log {
	return &log{
		store:    store,
		name:     strings.ToUpper(store.Namespace()) + "_MEMORY",
		subjects: subjects(store.Namespace() + ".memory"),
		batches:  make(chan struct{}, maxBatches),
	}
}

type message struct {
	Seq  uint64 `json:"seq"`
	Data []byte `json:"data"`
}

// sequence is 0 for no message, as a compare-and-set wants it.
func (m *message) sequence() uint64 {
	if m == nil {
		return 0
	}
	return m.Seq
}

type getRequest struct {
	Seq      uint64 `json:"seq,omitzero"`
	LastFor  string `json:"last_by_subj,omitzero"`
	NextFor  string `json:"next_by_subj,omitzero"`
	Batch    int    `json:"batch,omitzero"`
	MaxBytes int    `json:"max_bytes,omitzero"`
}

type apiReply struct {
	Error   *jetstream.APIError `json:"error"`
	Message *message            `json:"message"`
}

// last returns a subject's last message, or nil.
func (l *log) last(ctx context.Context, subject string) (*message, error) {
	return l.askLeader(ctx, getRequest{LastFor: subject})
}

// next returns the first message on a subject after a sequence, or nil.
func (l *log) next(ctx context.Context, subject string, after uint64) (*message, error) {
	return l.askLeader(ctx, getRequest{NextFor: subject, Seq: after + 1})
}

// end returns the stream's last sequence.
func (l *log) end(ctx context.Context) (uint64, error) {
	msg, err := l.last(ctx, ">")
	return msg.sequence(), err
}

// askLeader calls the API itself, as the client's GetMsg may ask a replica that lags.
func (l *log) askLeader(ctx context.Context, request getRequest) (found *message, err error) {
	body, err := events.Marshal(request)
	if err != nil {
		return nil, err
	}
	err = l.retry(ctx, func(ctx context.Context) error {
		reply, err := l.request(ctx, &nats.Msg{Subject: l.store.APIPrefix() + "STREAM.MSG.GET." + l.name, Data: body})
		found = reply.Message
		switch code := codeOf(err); {
		case code == jetstream.JSErrCodeStreamNotFound:
			l.exists.Store(false)
		case code == jetstream.JSErrCodeMessageNotFound, err == nil:
			l.exists.Store(true)
		default:
			return err
		}
		return nil
	})
	return found, err
}

func (l *log) request(ctx context.Context, msg *nats.Msg) (reply apiReply, err error) {
	response, err := l.store.Conn().RequestMsgWithContext(ctx, msg)
	if err != nil {
		return reply, err
	}
	if err := events.Unmarshal(response.Data, &reply); err != nil {
		return reply, fmt.Errorf("reading the answer to %s: %w", msg.Subject, err)
	}
	if reply.Error != nil {
		return reply, reply.Error
	}
	return reply, nil
}

// append stores data once, if the subject's last message is still the one at
// parent, and returns errLost if not.
func (l *log) append(ctx context.Context, subject string, parent uint64, data []byte) error {
	if err := l.create(ctx); err != nil {
		return err
	}
	msg := &nats.Msg{Subject: subject, Data: data, Header: nats.Header{
		jetstream.ExpectedLastSubjSeqHeader: {strconv.FormatUint(parent, 10)},
	}}
	err := l.retry(ctx, func(ctx context.Context) error {
		_, err := l.request(ctx, msg)
		return err
	})
	if codeOf(err) != jetstream.JSErrCodeStreamWrongLastSequence {
		return err
	}
	// The winner may be an earlier attempt of ours, whose answer was lost.
	winner, err := l.next(ctx, subject, parent)
	if err == nil && (winner == nil || !bytes.Equal(winner.Data, data)) {
		return errLost
	}
	return err
}

func (l *log) create(ctx context.Context) error {
	if l.exists.Load() {
		return nil
	}
	if _, err := l.end(ctx); err != nil || l.exists.Load() {
		return err
	}
	if err := l.store.EnsureMemoryStream(ctx); err != nil {
		return classify(ctx, err)
	}
	l.exists.Store(true)
	return nil
}

// retry repeats a request while the store is away, and gives its failure a kind.
func (l *log) retry(ctx context.Context, request func(context.Context) error) error {
	return classify(ctx, l.store.Retry(ctx, request))
}

func classify(ctx context.Context, err error) error {
	switch {
	case err == nil, ctx.Err() != nil && errors.Is(err, ctx.Err()):
		return err
	case errors.Is(err, streams.ErrTooLarge):
		return refusal.WrongCall("the item's name, writer and vector are %w", err)
	default:
		return refusal.Mark(ErrUnavailable, err)
	}
}

func codeOf(err error) jetstream.ErrorCode {
	if refusal, ok := errors.AsType[*jetstream.APIError](err); ok {
		return refusal.ErrorCode
	}
	return 0
}
