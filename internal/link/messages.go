package link

import (
	"context"
	"fmt"
	"iter"
)

const (
	pageMessages = 256
	pageBytes    = 2 << 20
)

// Messages yields what a subject holds after a sequence, up to what was the
// leader's last when it began. It ends after an error.
func (l *Link) Messages(ctx context.Context, stream, subject string, after uint64) iter.Seq2[Message, error] {
	return func(yield func(Message, error) bool) {
		last, err := l.Last(ctx, stream, subject)
		for at := after; err == nil && at < last.Seq; {
			var page []Message
			if page, err = l.page(ctx, stream, subject, at); len(page) == 0 {
				break
			}
			for _, m := range page {
				if at = m.Seq; at > last.Seq || !yield(m, nil) {
					return
				}
			}
		}
		if err != nil {
			yield(Message{}, err)
		}
	}
}

// page takes any replica's answer, since what it has is a prefix of the stream.
// When it has nothing more, the leader says whether that is so.
func (l *Link) page(ctx context.Context, stream, subject string, after uint64) ([]Message, error) {
	page, _, err := l.DirectPage(ctx, stream, Selector{Seq: after + 1, Next: subject, Batch: pageMessages, MaxBytes: pageBytes})
	if err != nil && !Transient(err) {
		return nil, Explain(err)
	}
	if len(page) > 0 {
		return page, nil
	}
	next, err := l.Next(ctx, stream, subject, after)
	if next.Seq == 0 {
		return nil, err
	}
	return []Message{next}, nil
}

// Unreadable explains why a subject seems to have no last message. The server
// answers "not found" for one that fails its checksum, too, but still counts it.
func (l *Link) Unreadable(ctx context.Context, stream, subject string) error {
	for range 3 { // it may be made and purged meanwhile
		if held, err := l.Subjects(ctx, stream, subject); err != nil || len(held) == 0 {
			return err
		}
		if m, err := l.Last(ctx, stream, subject); err != nil || m.Seq != 0 {
			return err
		}
	}
	return fmt.Errorf("%w: the server cannot read the last message on %s; run `replay verify`", ErrDamaged, subject)
}
