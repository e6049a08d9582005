package memory

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"

	"github.com/foldgraph/foldgraph/streams"
)

// History returns a key's last revisions, newest first. Those from before a deletion or an
// expiry have no value. A limit of 0 returns them all. A key that was never put is [ErrNotFound].
func (m *Memory) History(ctx context.Context, ns Namespace, key string, limit int) ([]Item, error) {
	if err := cmp.Or(checkName(ns, key), m.scope.check(ns), checkPage(limit, 0)); err != nil {
		return nil, err
	}
	revisions, err := m.revisions(ctx, ns, key, limit)
	if err != nil {
		return nil, err
	}
	items := make([]Item, len(revisions))
	ended, until := false, m.now()
	for i, r := range revisions {
		// A life that has ended shows no value, even if nothing has erased it yet.
		ended, until = ended || !r.live(until), r.UpdatedAt
		var c content
		if !ended {
			c, err = m.log.content(ctx, r)
			ended = errors.Is(err, ErrNotFound)
			if err != nil && !ended {
				return nil, err
			}
		}
		if ended {
			r = r.note().record(ns, key)
		}
		items[i] = r.item(c)
	}
	return items, nil
}

// revisions returns a key's last records, newest first.
func (m *Memory) revisions(ctx context.Context, ns Namespace, key string, limit int) ([]*record, error) {
	subject := m.log.subjects.item(ns, key)
	head, end, err := m.head(ctx, subject)
	if err != nil {
		return nil, err
	}
	if head == nil {
		return nil, notFound(ns, key)
	}
	m.eraseIfExpired(ctx, head)
	byRevision := map[int64]*record{head.Revision: head}
	add := func(r *record) {
		if r.Revision < head.Revision && (limit == 0 || head.Revision-r.Revision < int64(limit)) {
			byRevision[r.Revision] = r
		}
	}
	err = m.log.scan(ctx, subject, 0, end, func(msg streams.Revision) error {
		r, err := decodeRecord(msg)
		if err == nil {
			add(r)
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	// The notes are read second, since an erasure stores them before it removes anything.
	erased, err := m.erased(ctx, ns, key)
	for _, r := range erased {
		add(r)
	}
	newestFirst := func(a, b *record) int { return cmp.Compare(b.Revision, a.Revision) }
	return slices.SortedFunc(maps.Values(byRevision), newestFirst), err
}
