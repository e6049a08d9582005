package streams

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"

	"github.com/nats-io/nats.go"

	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/internal/leaf/word"
	"github.com/foldgraph/foldgraph/streams/internal/layout"
	"github.com/foldgraph/foldgraph/streams/internal/link"
)

const (
	// maxWriteBytes leaves the fold room to refuse a write that is just too large.
	maxWriteBytes  = 2 * events.MaxValueBytes
	maxRecordBytes = 4 * events.MaxStateBytes
	// maxMessageBytes holds where a server allows more, which would delay other threads.
	maxMessageBytes = 1 << 20
	// headerRoom is for our headers and the server's, apart from hints.
	headerRoom = 320
)

// limits are the sizes that fit the server's max_payload.
type limits struct{ message, hints int }

// limits may change with each connection.
func (s *Store) limits() limits {
	maxPayload := s.link.MaxPayload()
	if s.cfg.Domain != "" {
		// A leaf node drops its link at a reply past max_payload, and a reply has its message in base64.
		maxPayload = maxPayload/4*3 - headerRoom
	}
	maxPayload = min(maxPayload, s.maxMsgSize)
	hints := min(1024, maxPayload/16)
	return limits{message: maxPayload - hints - headerRoom, hints: hints}
}

// MaxMessage returns the most bytes that go in one message.
func (s *Store) MaxMessage() int { return s.limits().message }

func tooLarge(what string, size, limit int) error {
	return fmt.Errorf("%w: %s has %d bytes, and the limit is %d", ErrTooLarge, what, size, limit)
}

// pointer stands in the log for an event that is too large for one message. The
// event is kept under its thread's key in the data stream, out of workers' reach.
type pointer struct {
	// Blob is the start of the digest, and an ID. No two events share a blob, so
	// removing one event's never takes another's.
	Blob   string        `json:"blob"`
	Digest events.Digest `json:"digest"`
	Bytes  int           `json:"bytes"`
}

// IsPointer reports whether an event's data stands for a large event. A read yields
// such data only for a write whose blob is missing or altered.
func IsPointer(data []byte) bool { return bytes.HasPrefix(data, []byte(`{"blob":`)) }

func parsePointer(header nats.Header, data []byte) (pointer, bool) {
	if !layout.IsPointer(header) {
		return pointer{}, false
	}
	var p pointer
	err := json.Unmarshal(data, &p)
	return p, err == nil && word.IsPlain(p.Blob)
}

// copySuffix ends the name of a copied event's blob. If the copy is cut short, that
// tells its blobs from those of events that are still being stored.
const copySuffix = "-copy"

// shrink replaces an event that is too large with a pointer.
func (s *Store) shrink(ctx context.Context, key events.Key, m *outgoing, limit int) error {
	switch {
	case len(m.data)+len(m.header.Get(layout.HeaderImport)) <= s.MaxMessage():
		return nil
	case len(m.data) > limit:
		return tooLarge("the event", len(m.data), limit)
	}
	digest := events.DigestOf(m.data)
	p := pointer{Blob: string(digest[:16]) + "-" + events.NewID(), Digest: digest, Bytes: len(m.data)}
	if m.copied {
		p.Blob += copySuffix
	}
	if err := s.putParts(ctx, s.names.Large(key, p.Blob), m.data, digest); err != nil {
		if !errors.Is(err, ErrUnavailable) { // else its first parts go with their thread
			s.eraseLarge(context.WithoutCancel(ctx), key, p)
		}
		return err
	}
	m.data = link.Encode(p)
	m.set(layout.HeaderPointer, "1")
	return nil
}

// abandon removes the blob of an event that will never be stored.
func (s *Store) abandon(ctx context.Context, key events.Key, m *outgoing) {
	if p, ok := parsePointer(m.header, m.data); ok {
		s.eraseLarge(ctx, key, p)
	}
}

// eraseLarge does not just remove the parts, which would put them out of the reach of their thread's erasure.
func (s *Store) eraseLarge(ctx context.Context, key events.Key, p pointer) {
	whole := span{below: link.Everything}
	_ = s.removeSpan(ctx, s.names.DataStream(), s.names.Large(key, p.Blob), whole, true) // or they go with their thread
}

// event returns a message as readers see it. A write's pointer may be a
// worker's invention, so one that leads nowhere is only a malformed write.
func (s *Store) event(ctx context.Context, m *link.Message) (events.Event, error) {
	event := events.Event{Write: s.names.IsWrite(m.Subject), Data: m.Data, Seq: m.Seq, Time: events.TimeOf(m.Time)}
	if !event.Write {
		event.Imported = m.Header.Get(layout.HeaderImport)
	}
	p, ok := parsePointer(m.Header, m.Data)
	if !ok {
		return event, nil
	}
	limit := maxRecordBytes
	if event.Write {
		limit = maxWriteBytes
	}
	subject := s.names.Large(events.Key(layout.LastToken(m.Subject)), p.Blob)
	data, digest, err := s.getParts(ctx, s.names.DataStream(), subject, limit)
	switch {
	case err != nil && !errors.Is(err, ErrNotFound):
		return event, err
	case err == nil && digest == p.Digest:
		event.Data = data
	case !event.Write:
		return event, fmt.Errorf("%w: the blob %s of the record at sequence %d is missing or altered; "+
			"restore %s from a backup", ErrDamaged, p.Blob, m.Seq, s.names.DataStream())
	}
	return event, nil
}
