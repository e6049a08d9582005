package memory

import (
	"context"
	"fmt"

	"github.com/foldgraph/foldgraph/events"
)

const (
	maxInlineBytes = 64 << 10
	maxPartBytes   = 512 << 10
)

// blob names content that is stored apart from its record, in parts.
type blob struct {
	// Scope is the item and the life whose revisions share the blob, so that it is
	// erased with them. Format 1 has none.
	Scope    string        `json:"scope,omitzero"`
	Digest   events.Digest `json:"digest"`
	Size     int           `json:"size"`
	PartSize int           `json:"part_size"`
}

// spill moves large content out of r. No reader sees it until r is stored. Stored, if
// not nil, is where an earlier attempt put the same content.
func (l *log) spill(ctx context.Context, r *record, stored *blob) error {
	data := []byte(r.Content)
	if len(data) <= min(maxInlineBytes, l.store.MaxMessage()/4) {
		return nil
	}
	scope := fmt.Sprintf("%s.%d", itemToken(r.Namespace, r.Key), r.Since)
	if stored != nil && stored.Scope == scope {
		r.Content, r.Blob = nil, stored
		return nil
	}
	partSize := min(maxPartBytes, l.store.MaxMessage()/2)
	b := &blob{Scope: scope, Digest: events.DigestOf(data), Size: len(data), PartSize: partSize}
	for offset := 0; offset < b.Size; offset += b.PartSize {
		// Appending the bytes that are there already succeeds and stores nothing.
		part := data[offset:min(offset+b.PartSize, b.Size)]
		if err := l.append(ctx, l.subjects.part(b, offset), 0, part); err != nil {
			return err
		}
	}
	r.Content, r.Blob = nil, b
	return nil
}

// content decodes r's value and text, which it reads from the store if they are large.
// It fails with [ErrNotFound] if they have been erased since r was read.
func (l *log) content(ctx context.Context, r *record) (c content, err error) {
	if !r.hasContent() {
		return c, nil
	}
	data := []byte(r.Content)
	if r.Blob != nil {
		data, err = l.readBlob(ctx, r.Blob)
		if err != nil {
			if l.hasErased(ctx, r) {
				return c, notFound(r.Namespace, r.Key)
			}
			return c, fmt.Errorf("reading %.80q in %s: %w", r.Key, r.Namespace, err)
		}
	}
	if err := events.Unmarshal(data, &c); err != nil {
		return c, fmt.Errorf("the stored item %.80q in %s is damaged: %w", r.Key, r.Namespace, err)
	}
	return c, nil
}

// hasErased reports whether the life of a revision has ended in the log.
func (l *log) hasErased(ctx context.Context, r *record) bool {
	msg, err := l.last(ctx, l.subjects.item(r.Namespace, r.Key))
	if err != nil || msg.Seq == 0 {
		return false
	}
	head, err := decodeRecord(msg)
	return err == nil && (!head.hasContent() || head.Since > r.Revision)
}

func (l *log) readBlob(ctx context.Context, b *blob) ([]byte, error) {
	var data []byte
	for offset := 0; offset < b.Size && b.PartSize > 0; offset += b.PartSize {
		part, err := l.last(ctx, l.subjects.part(b, offset))
		if err != nil {
			return nil, err
		}
		if part.Seq == 0 {
			break
		}
		data = append(data, part.Data...)
	}
	if events.DigestOf(data) != b.Digest {
		return nil, fmt.Errorf("the blob %s is missing or damaged", b.Digest)
	}
	return data, nil
}
