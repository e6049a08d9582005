package memory

import (
	"context"
	"errors"
)

// Renew starts the time to live of an item that has been read anew, as a revision with the same content.
// It does nothing to an item that never expires, or that has changed since.
func (m *Memory) Renew(ctx context.Context, item Item, writer Writer) error {
	if item.ExpiresAt == 0 {
		return nil
	}
	if err := m.scope.check(item.Namespace); err != nil {
		return err
	}
	head, _, err := m.head(ctx, m.log.subjects.item(item.Namespace, item.Key))
	if err != nil || !head.live(m.now()) || head.Revision != item.Revision {
		return err
	}
	d := &draft{
		record: record{
			Namespace: head.Namespace, Key: head.Key, Writer: writer,
			Unranked: head.Unranked, Model: head.Model, Vector: head.Vector,
		},
		ifRevision: &head.Revision, ttl: head.ExpiresAt.Std().Sub(head.UpdatedAt.Std()),
	}
	d.Content, err = encodeContent(content{Value: item.Value, Text: item.Text})
	if err != nil {
		return err
	}
	_, err = m.commit(ctx, d)
	if errors.Is(err, ErrConflict) {
		return nil
	}
	return err
}
