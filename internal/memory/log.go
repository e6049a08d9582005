package memory

import (
	"context"
	"errors"

	"github.com/foldgraph/foldgraph/internal/leaf/refusal"
	"github.com/foldgraph/foldgraph/streams"
)

// log is memory's keyspace, whose failures it gives this package's kinds.
type log struct {
	store    *streams.Store
	keys     *streams.Keyspace
	subjects subjects
}

func newLog(store *streams.Store) *log {
	return &log{store: store, keys: store.MemoryKeys(), subjects: subjects(store.Namespace() + ".memory")}
}

// last returns a subject's last message. Its Seq is 0 if there is none.
func (l *log) last(ctx context.Context, subject string) (streams.Revision, error) {
	msg, err := l.keys.Last(ctx, subject)
	return msg, classify(ctx, err)
}

// end returns the sequence of the last message of all.
func (l *log) end(ctx context.Context) (uint64, error) {
	msg, err := l.last(ctx, ">")
	return msg.Seq, err
}

// append stores data once. It fails with [streams.ErrConflict] unless the subject's last message is at parent.
func (l *log) append(ctx context.Context, subject string, parent uint64, data []byte) error {
	_, err := l.keys.Put(ctx, subject, parent, data)
	return classify(ctx, err)
}

// scan visits in order the messages that match filter, from after+1 to end.
func (l *log) scan(ctx context.Context, filter string, after, end uint64, visit func(streams.Revision) error) error {
	for msg, err := range l.keys.Scan(ctx, filter, after, end) {
		if err != nil {
			return classify(ctx, err)
		}
		if err := visit(msg); err != nil {
			return err
		}
	}
	return nil
}

func classify(ctx context.Context, err error) error {
	switch {
	case err == nil, errors.Is(err, streams.ErrConflict), ctx.Err() != nil && errors.Is(err, ctx.Err()):
		return err
	case errors.Is(err, streams.ErrTooLarge):
		return refusal.WrongCall("the item's name, writer and vector are %w", err)
	default:
		return refusal.Mark(ErrUnavailable, err)
	}
}
