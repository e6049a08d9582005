package memory

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/streams"
)

// An item's life runs from its first put to its deletion or expiry. When a life has
// ended, the messages of its revisions are erased, and notes of them take their place.

// note is what is kept of an erased revision: who made it, and when.
type note struct {
	Revision  int64       `json:"revision"`
	Deleted   bool        `json:"deleted,omitzero"`
	CreatedAt events.Time `json:"created_at"`
	UpdatedAt events.Time `json:"updated_at"`
	ExpiresAt events.Time `json:"expires_at,omitzero"`
	Writer    Writer      `json:"writer,omitzero"`
}

// notes is one message of them.
type notes struct {
	Format    int    `json:"format"`
	Revisions []note `json:"revisions"`
}

func (r *record) note() note {
	return note{
		Revision: r.Revision, Deleted: r.Deleted,
		CreatedAt: r.CreatedAt, UpdatedAt: r.UpdatedAt, ExpiresAt: r.ExpiresAt, Writer: r.Writer,
	}
}

// record returns a revision that has no content.
func (n note) record(ns Namespace, key string) *record {
	return &record{
		Namespace: ns, Key: key, Revision: n.Revision, Deleted: n.Deleted, Erased: !n.Deleted,
		CreatedAt: n.CreatedAt, UpdatedAt: n.UpdatedAt, ExpiresAt: n.ExpiresAt, Writer: n.Writer,
	}
}

// eraseIfEnded erases an item that has been deleted or has expired, and leaves a live one.
func (m *Memory) eraseIfEnded(ctx context.Context, subject string) error {
	for {
		head, seq, err := m.head(ctx, subject)
		if err != nil || head == nil || head.live(m.now()) {
			return err
		}
		if !head.hasContent() {
			return m.eraseBefore(ctx, head, seq)
		}
		// The last message must stay, for the next compare-and-set, so a copy without content follows it.
		blank := head.note().record(head.Namespace, head.Key)
		blank.Format, blank.Nonce, blank.Since = format, events.NewID(), head.Revision+1
		data, err := events.Marshal(blank)
		if err != nil {
			return err
		}
		if err := m.log.append(ctx, subject, seq, data); err != nil && !errors.Is(err, streams.ErrConflict) {
			return err
		}
	}
}

// eraseBefore erases the revisions before boundary, which ends or begins a life. They are
// the item's messages below seq. It is safe to call again after a failure.
func (m *Memory) eraseBefore(ctx context.Context, boundary *record, seq uint64) error {
	ns, key := boundary.Namespace, boundary.Key
	var kept []note
	var toErase []uint64
	var unscoped []*blob
	anyContent := false
	err := m.log.scan(ctx, m.log.subjects.item(ns, key), 0, seq-1, func(msg streams.Revision) error {
		r, err := decodeRecord(msg)
		if err != nil {
			return err
		}
		if r.Revision != boundary.Revision {
			kept = append(kept, r.note())
		}
		if r.Blob != nil && r.Blob.Scope == "" {
			unscoped = append(unscoped, r.Blob)
		}
		toErase, anyContent = append(toErase, msg.Seq), anyContent || r.hasContent()
		return nil
	})
	if err != nil {
		return err
	}
	if err := m.eraseBlobs(ctx, boundary); err != nil || !anyContent {
		return err
	}
	if err := m.eraseUnscoped(ctx, unscoped); err != nil {
		return err
	}
	if err := m.putNotes(ctx, ns, key, kept); err != nil {
		return err
	}
	for _, seq := range toErase {
		if err := m.log.keys.Erase(ctx, seq); err != nil {
			return classify(ctx, err)
		}
	}
	return nil
}

// eraseBlobs erases the large contents of the lives that ended by boundary.
func (m *Memory) eraseBlobs(ctx context.Context, boundary *record) error {
	next := boundary.Revision
	if !boundary.hasContent() {
		next++
	}
	prefix := m.log.subjects.blobs(itemToken(boundary.Namespace, boundary.Key))
	return classify(ctx, m.log.keys.EraseKeys(ctx, prefix+">", func(subject string) bool {
		digits, _, _ := strings.Cut(subject[len(prefix):], ".")
		since, err := strconv.ParseInt(digits, 10, 64)
		return err == nil && since < next
	}))
}

// eraseUnscoped erases blobs of format 1, in which all items of equal content share
// one. So it reads every item, and spares those that a live one still has.
func (m *Memory) eraseUnscoped(ctx context.Context, blobs []*blob) error {
	if len(blobs) == 0 {
		return nil
	}
	end, err := m.log.end(ctx)
	if err != nil {
		return err
	}
	users := map[string][]blob{} // of each item's last life
	var ends lifeEnds
	err = m.log.scan(ctx, m.log.subjects.under(nil), 0, end, func(msg streams.Revision) error {
		r, err := decodeRecord(msg)
		if err != nil {
			return err
		}
		subject := m.log.subjects.item(r.Namespace, r.Key)
		if ends.take(subject, r) {
			delete(users, subject)
		}
		if r.Blob != nil && r.Blob.Scope == "" {
			users[subject] = append(users[subject], *r.Blob)
		}
		return nil
	})
	if err != nil {
		return err
	}
	inUse := slices.Concat(slices.Collect(maps.Values(users))...)
	for _, b := range blobs {
		if slices.Contains(inUse, *b) {
			continue
		}
		err := m.log.keys.EraseKeys(ctx, m.log.subjects.parts(b)+"*", func(string) bool { return true })
		if err != nil {
			return classify(ctx, err)
		}
	}
	return nil
}

// putNotes stores notes in as few messages as hold them.
func (m *Memory) putNotes(ctx context.Context, ns Namespace, key string, kept []note) error {
	if len(kept) == 0 {
		return nil
	}
	data, err := events.Marshal(notes{Format: format, Revisions: kept})
	if err != nil {
		return err
	}
	if half := len(kept) / 2; half > 0 && len(data) > m.log.store.MaxMessage() {
		return errors.Join(m.putNotes(ctx, ns, key, kept[:half]), m.putNotes(ctx, ns, key, kept[half:]))
	}
	subject := m.log.subjects.notes(ns, key) + string(events.DigestOf(data)[:16])
	return m.log.append(ctx, subject, 0, data) // a repeat finds its own bytes, and stores nothing
}

// erased returns the revisions that only notes remain of. Some may come twice.
func (m *Memory) erased(ctx context.Context, ns Namespace, key string) (revisions []*record, _ error) {
	end, err := m.log.end(ctx)
	if err != nil {
		return nil, err
	}
	err = m.log.scan(ctx, m.log.subjects.notes(ns, key)+"*", 0, end, func(msg streams.Revision) error {
		var found notes
		err := events.Unmarshal(msg.Data, &found)
		if found.Format > format {
			return newerFormat(found.Format)
		}
		if err != nil {
			return fmt.Errorf("message %d of the memory stream is damaged: %w", msg.Seq, err)
		}
		for _, n := range found.Revisions {
			revisions = append(revisions, n.record(ns, key))
		}
		return nil
	})
	return revisions, err
}
