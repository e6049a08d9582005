package streams

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/streams/internal/layout"
	"github.com/foldgraph/foldgraph/streams/internal/link"
)

// restoreTarget is a stream that only the restore writes to.
type restoreTarget struct {
	name    string
	last    uint64
	pending []*outgoing
}

// Plan must be given every item before [Restore.Add] is given any, since later ones say what becomes of earlier ones.
func (r *Restore) Plan(item Item) {
	key := events.Key(item.Name)
	switch item.Type {
	case ItemOmit:
		r.omitted[key] = append(r.omitted[key], span{after: item.After, below: item.Below})
	case ItemNoticeDue:
		r.due[RecordRef{Key: key, Seq: item.Seq}] = true
	}
}

// Add takes the items in the order of their dump.
func (r *Restore) Add(ctx context.Context, item Item) error {
	s := r.store
	m := &outgoing{subject: s.names.Under(item.Name), data: item.Data}
	switch item.Type {
	case ItemOmit, ItemNoticeDue:
		return nil
	case ItemWrite, ItemRecord:
		return r.addEvent(ctx, item)
	case ItemDefinition:
		return s.putParts(ctx, s.names.Definition(layout.Token(item.Name)), item.Data, events.DigestOf(item.Data))
	case ItemDeployment:
		m.set(layout.HeaderStored, layout.FormatStored(item.Time))
		return r.addDeployment(ctx, m)
	case ItemTrigger:
		return r.addTo(ctx, s.names.PositionConfig(s.shape()), m)
	case ItemMemory:
		return r.addTo(ctx, s.names.MemoryConfig(s.shape()), m)
	case ItemUser:
		return r.addTo(ctx, s.names.UserConfig(s.shape()), m)
	case ItemLedger:
		pieces, _ := s.ledgerBatch([]LedgerEntry{{Topic: item.Name, Data: item.Data}})
		return r.addTo(ctx, s.names.LedgerConfig(s.shape()), pieces...)
	case ItemRejected:
		_, err := s.rejectedStream().put(ctx, m.subject, events.NewID(), m.data, RecordRef{})
		return err
	case ItemBlob:
		if !r.blobs[item.Name] {
			return nil
		}
		return s.PutBlob(ctx, item.Name, item.Data)
	}
	return fmt.Errorf("%w: there is no type of item %.40q", ErrDamaged, item.Type)
}

func (r *Restore) addDeployment(ctx context.Context, m *outgoing) error {
	stream := r.store.names.DataStream()
	last, err := r.store.link.Last(ctx, stream, m.subject)
	if err != nil {
		return err
	}
	return r.store.swap(ctx, stream, m, last.Seq)
}

func (r *Restore) addEvent(ctx context.Context, item Item) error {
	s := r.store
	key, err := item.keyOf()
	if err != nil || slices.ContainsFunc(r.omitted[key], func(omitted span) bool { return omitted.holds(item.Seq) }) {
		return err
	}
	m, limit := &outgoing{subject: s.names.Write(key), data: item.Data}, maxWriteBytes
	m.set(layout.HeaderStored, layout.FormatStored(item.Time))
	if item.Type == ItemRecord {
		m.subject, limit = s.names.Barrier(key), maxRecordBytes
		m.set(layout.HeaderWrites, noHints)
	} else if name := updateRef(item.Data); name != "" {
		r.blobs[name] = true
	}
	if item.Staged {
		m.set(layout.HeaderStaged, "0") // its copy is whole, so nothing asks where that began
	}
	if item.Imported != "" {
		m.set(layout.HeaderImport, item.Imported)
	}
	if item.Lost {
		m.set(layout.HeaderPointer, "1")
	}
	if err := s.shrink(ctx, key, m, limit); err != nil {
		return err
	}
	target := r.target(s.streamFor(key))
	if r.due[RecordRef{Key: key, Seq: item.Seq}] {
		r.notices = append(r.notices, RecordRef{Key: key, Seq: target.last + uint64(len(target.pending)) + 1})
	}
	return r.queue(ctx, target, m)
}

// NoticesDue returns where the records are whose notices had not been sent.
func (r *Restore) NoticesDue() []RecordRef { return r.notices }

func (r *Restore) target(stream string) *restoreTarget {
	if r.targets[stream] == nil {
		r.targets[stream] = &restoreTarget{name: stream}
	}
	return r.targets[stream]
}

// addTo is for a stream that is created on its first use.
func (r *Restore) addTo(ctx context.Context, config jetstream.StreamConfig, messages ...*outgoing) error {
	s := r.store
	if r.targets[config.Name] == nil {
		config.AllowAtomicPublish = true
		if err := s.link.EnsureStream(ctx, config); err != nil {
			return err
		}
	}
	for _, m := range messages {
		if len(m.data) > s.MaxMessage() {
			return fmt.Errorf("%w; raise the server's max_payload",
				tooLarge("a message for "+config.Name, len(m.data), s.MaxMessage()))
		}
		if err := r.queue(ctx, r.target(config.Name), m); err != nil {
			return err
		}
	}
	return nil
}

func (r *Restore) queue(ctx context.Context, target *restoreTarget, m *outgoing) error {
	target.pending, r.bytes = append(target.pending, m), r.bytes+len(m.data)
	if r.bytes < windowBytes && len(target.pending) < link.Window {
		return nil
	}
	return r.Flush(ctx)
}

// Flush stores all that has been added.
func (r *Restore) Flush(ctx context.Context) error {
	for _, target := range r.targets {
		if len(target.pending) == 0 {
			continue
		}
		if err := r.send(ctx, target); err != nil {
			return fmt.Errorf("fill the stream %s: %w", target.name, err)
		}
		target.last, target.pending = target.last+uint64(len(target.pending)), nil
	}
	r.bytes = 0
	return nil
}

// send stores a batch exactly once. It expects the stream's end, so a repeat is refused if the batch is there.
func (r *Restore) send(ctx context.Context, target *restoreTarget) error {
	s, batch := r.store, target.pending
	batch[0].set(jetstream.ExpectedLastSeqHeader, strconv.FormatUint(target.last, 10))
	id := s.batchID()
	err := s.link.Retry(ctx, func() error { return s.sendAtomic(ctx, id, batch) })
	end := target.last + uint64(len(batch))
	if err == nil && batch[len(batch)-1].seq == end || err != nil && link.CodeOf(err) != link.CodeWrongLastSequence {
		return err
	}
	last, err := s.link.Get(ctx, target.name, link.Selector{Seq: end})
	if err != nil || last.Header.Get(headerBatchID) == id {
		return err
	}
	return errors.New("it is full, or another process has written to it; stop all that use the store")
}

// firstStored is when an event was stored, before any restore. It does not believe
// a worker that sends the same header. A [Mark] has the server's own time, and so tells a restored store.
func (s *Store) firstStored(key events.Key, m *link.Message) time.Time {
	if m.Header[layout.HeaderStored] == nil || !s.names.Restored.Holds(s.StreamIndex(key), m.Seq) {
		return m.Time
	}
	return layout.FirstStored(m.Header, m.Time)
}
