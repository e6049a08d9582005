package memory

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/internal/leaf/clock"
	"github.com/foldgraph/foldgraph/internal/leaf/refusal"
	"github.com/foldgraph/foldgraph/streams"
)

const (
	maxLabelBytes = 16 << 10               // a writer and a model's name together
	longestPause  = 250 * time.Millisecond // between attempts at a contended item
)

// draft is a checked write that has no revision yet.
type draft struct {
	record
	text       string // what the embedder has yet to embed
	ifRevision *int64
	ttl        time.Duration
	spilled    *blob  // by an earlier attempt
	seq        uint64 // once it is stored: its item's earlier revisions are below this sequence, and it is not
}

// Put stores a value as the item's next revision and returns that revision. The
// value is a JSON value, or any Go value that encodes as one.
//
// If Put returns [ErrUnavailable] or the context's error, the revision is
// stored whole or not at all.
func (m *Memory) Put(ctx context.Context, ns Namespace, key string, value any, options PutOptions) (Item, error) {
	value, err := jsonValue(value)
	if err != nil {
		return Item{}, refusal.WrongCall("the value is not JSON: %w", err)
	}
	d, err := m.draftPut(ns, key, value, options)
	if err != nil {
		return Item{}, err
	}
	if err := m.embedDrafts(ctx, []*draft{d}); err != nil {
		return Item{}, err
	}
	if err := m.claimShape(ctx, d); err != nil {
		return Item{}, err
	}
	if _, err := m.commit(ctx, d); err != nil {
		return Item{}, err
	}
	return d.item(content{Value: value, Text: options.Text}), nil
}

// Delete ends an item with a revision that says who deleted it, and reports whether
// there was one. It erases the contents and vectors of all its revisions, also if it
// had been deleted before, or had expired. Its history keeps who wrote each, and when.
func (m *Memory) Delete(ctx context.Context, ns Namespace, key string, options DeleteOptions) (bool, error) {
	d := &draft{
		record:     record{Namespace: ns, Key: key, Deleted: true, Writer: options.Writer},
		ifRevision: options.IfRevision,
	}
	if err := cmp.Or(d.check(), m.scope.check(ns)); err != nil {
		return false, err
	}
	existed, err := m.commit(ctx, d)
	if err != nil {
		return false, err
	}
	if existed {
		err = m.eraseBefore(ctx, &d.record, d.seq)
	} else {
		err = m.eraseIfEnded(ctx, m.log.subjects.item(ns, key))
	}
	if err != nil {
		return existed, fmt.Errorf("the item is deleted, but not all erased; delete it again: %w", err)
	}
	return existed, nil
}

// draftPut makes every check that needs neither the store nor the embedder.
func (m *Memory) draftPut(ns Namespace, key string, value any, options PutOptions) (d *draft, err error) {
	d = &draft{
		record:     record{Namespace: ns, Key: key, Writer: options.Writer, Unranked: options.Unranked},
		ifRevision: options.IfRevision, ttl: options.TTL,
	}
	d.Model, err = m.modelOf(options.Vector, options.Model)
	if err != nil {
		return nil, err
	}
	if err := cmp.Or(d.check(), m.scope.check(ns)); err != nil {
		return nil, err
	}
	c := content{Value: value, Text: options.Text}
	d.Content, err = encodeContent(c)
	if err != nil {
		return nil, err
	}
	switch {
	case options.Vector != nil && options.Unranked:
		return nil, refusal.WrongCall("an item that is kept out of ranked searches cannot have a vector")
	case options.Vector != nil:
		d.Vector = encodeVector(options.Vector)
	case m.embedder != nil && !options.Unranked:
		if text := c.searchText(); strings.TrimSpace(text) != "" {
			d.text = text
		}
	}
	return d, m.checkOpen()
}

func encodeContent(c content) ([]byte, error) {
	if !utf8.ValidString(c.Text) {
		return nil, refusal.WrongCall("the text is not valid UTF-8")
	}
	data, err := events.Marshal(c)
	if err != nil {
		return nil, refusal.WrongCall("the value is not JSON: %w", err)
	}
	if size := len(data) - len(`{"value":}`); size > events.MaxValueBytes {
		return nil, refusal.WrongCall("the item has %d bytes, over the limit of %d MiB; split it",
			size, events.MaxValueBytes>>20)
	}
	return data, nil
}

func (d *draft) check() error {
	labels := []string{d.Writer.Thread, d.Writer.Task, d.Writer.Actor, d.Writer.Reason, d.Model}
	switch {
	case d.ttl < 0:
		return refusal.WrongCall("the time to live %s is negative", d.ttl)
	case d.ifRevision != nil && *d.ifRevision < 0:
		return refusal.WrongCall("the expected revision %d is negative; 0 expects no item", *d.ifRevision)
	case slices.ContainsFunc(labels, func(label string) bool { return !utf8.ValidString(label) }):
		return refusal.WrongCall("the writer or the model's name is not valid UTF-8")
	case len(strings.Join(labels, "")) > maxLabelBytes:
		return refusal.WrongCall("the writer and the model's name are over the limit of %d KiB", maxLabelBytes>>10)
	}
	return checkName(d.Namespace, d.Key)
}

// commit appends d after the item's last revision, and starts again if another
// writer comes first. A delete of nothing stores nothing.
func (m *Memory) commit(ctx context.Context, d *draft) (stored bool, err error) {
	subject := m.log.subjects.item(d.Namespace, d.Key)
	for pause := time.Millisecond; ; pause = min(2*pause, longestPause) {
		head, parent, err := m.head(ctx, subject)
		if err != nil {
			return false, err
		}
		now := m.now()
		if err := d.checkRevision(head, now); err != nil || (d.Deleted && !head.live(now)) {
			return false, err
		}
		d.follow(head, now)
		err = m.store(ctx, d, subject, parent)
		if err == nil && head != nil && !head.live(now) {
			_ = m.eraseBefore(ctx, &d.record, d.seq) // the put has succeeded, and a sweep finishes this
		}
		if !errors.Is(err, streams.ErrConflict) {
			return err == nil, err
		}
		if !clock.Sleep(ctx, rand.N(pause)) {
			return false, ctx.Err()
		}
	}
}

// store makes one attempt to append d after the message at parent.
func (m *Memory) store(ctx context.Context, d *draft, subject string, parent uint64) error {
	r := d.record
	if err := m.log.spill(ctx, &r, d.spilled); err != nil {
		return err
	}
	d.spilled = r.Blob
	data, err := events.Marshal(r)
	if err != nil {
		return err
	}
	d.seq = parent + 1
	return m.log.append(ctx, subject, parent, data)
}

func (d *draft) checkRevision(head *record, now events.Time) error {
	switch want := d.ifRevision; {
	case want == nil, *want == 0 && !head.live(now):
		return nil
	case !head.live(now):
		return fail(ErrConflict, "expected revision %d of %.80q in %s, but there is no such item",
			*want, d.Key, d.Namespace)
	case head.Revision != *want:
		return fail(ErrConflict, "expected revision %d of %.80q in %s, but it is at revision %d; read it and try again",
			*want, d.Key, d.Namespace, head.Revision)
	}
	return nil
}

// follow makes d the revision after head. Numbers go on past a delete, so that
// a stale expectation never matches a new item.
func (d *draft) follow(head *record, now events.Time) {
	d.Format, d.Nonce = format, events.NewID()
	d.Revision, d.CreatedAt, d.UpdatedAt = 1, now, now
	if head != nil {
		d.Revision, d.UpdatedAt = head.Revision+1, max(now, head.UpdatedAt)
	}
	switch {
	case d.Deleted:
		d.CreatedAt, d.Since = head.CreatedAt, d.Revision+1
	case head.live(now):
		d.CreatedAt, d.Since = head.CreatedAt, head.Since
	default:
		d.Since = d.Revision
	}
	if d.ttl > 0 {
		d.ExpiresAt = now.Add(d.ttl)
	}
}
