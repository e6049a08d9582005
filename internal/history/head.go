package history

import (
	"context"
	"fmt"

	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/internal/leaf/refusal"
	"github.com/foldgraph/foldgraph/streams"
)

// Head returns the last record under a key, which may be a tombstone. Its Seq is 0 if there
// is none, and while a fork or an import is still copying the thread.
func (r *Reader) Head(ctx context.Context, key events.Key) (streams.Entry, error) {
	head, err := r.source.Head(ctx, key)
	if head.Staged {
		return streams.Entry{Key: key}, err
	}
	return head, err
}

// HeaderOf parses a thread's last record. It fails with [streams.ErrDamaged] unless that is under its own key.
func HeaderOf(head streams.Entry) (*events.Header, error) {
	h, err := events.ParseHeader(head.Data)
	if err == nil && events.KeyOf(h.Thread) != head.Key {
		err = fmt.Errorf("it belongs to the thread %q", h.Thread)
	}
	if err != nil {
		return nil, fmt.Errorf("%w: the last record under the key %s: %w", streams.ErrDamaged, head.Key, err)
	}
	return h, nil
}

// Header returns the header of the last record of a thread that must exist.
func (r *Reader) Header(ctx context.Context, id string) (*events.Header, error) {
	header, _, err := r.headerAndSeq(ctx, id)
	return header, err
}

func (r *Reader) headerAndSeq(ctx context.Context, id string) (*events.Header, uint64, error) {
	if err := events.CheckThreadID(id); err != nil {
		return nil, 0, refusal.WrongCall("%w", err)
	}
	head, err := r.Head(ctx, events.KeyOf(id))
	if err != nil {
		return nil, 0, err
	}
	if head.Seq == 0 {
		return nil, 0, NoThread(id, nil)
	}
	header, err := events.ParseHeader(head.Data)
	if err != nil {
		return nil, 0, fmt.Errorf("thread %q: its last record: %w", id, err)
	}
	if header.IsTombstone() {
		return nil, 0, NoThread(id, &events.Record{Header: *header})
	}
	return header, head.Seq, nil
}
