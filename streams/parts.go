package streams

import (
	"context"
	"fmt"
	"iter"

	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/streams/internal/layout"
	"github.com/foldgraph/foldgraph/streams/internal/link"
)

// A value of any size is stored as parts on one subject, each with its offset
// and the value's size and digest. Unlike an object store's, such a value can
// be sent again after a lost acknowledgement, and read without a consumer.
const partFormat = "%d %d %s"

// partsOf yields the messages that hold a value, with their offsets.
func (s *Store) partsOf(subject string, data []byte, digest events.Digest) iter.Seq2[int, *outgoing] {
	return func(yield func(int, *outgoing) bool) {
		size := max(s.MaxMessage(), headerRoom)
		for offset := 0; offset == 0 || offset < len(data); offset += size {
			part := &outgoing{subject: subject, data: data[offset:min(offset+size, len(data))]}
			part.set(layout.HeaderPart, fmt.Sprintf(partFormat, offset, len(data), digest))
			if !yield(offset, part) {
				return
			}
		}
	}
}

// putParts sends the parts one after another, which keeps them in order.
func (s *Store) putParts(ctx context.Context, subject string, data []byte, digest events.Digest) error {
	for _, part := range s.partsOf(subject, data, digest) {
		if err := s.storeAll(ctx, []*outgoing{part}, nil); err != nil {
			return err
		}
	}
	return nil
}

// getParts returns a subject's whole value and its digest, or [ErrNotFound].
func (s *Store) getParts(ctx context.Context, stream, subject string, limit int) ([]byte, events.Digest, error) {
	last, err := s.link.Last(ctx, stream, subject)
	if err != nil {
		return nil, "", err
	}
	values := assembly{}
	if value, digest, whole := values.add(last, limit); whole {
		return value, digest, nil
	}
	clear(values)
	for part, err := range merge(ctx, bySequence, s.scan(stream, subject, 0, last.Seq)) {
		if err != nil {
			return nil, "", err
		}
		if value, digest, whole := values.add(part, limit); whole {
			return value, digest, nil
		}
	}
	return nil, "", ErrNotFound
}

// assembly holds values by digest, since two writers' parts may be interleaved.
type assembly map[events.Digest][]byte

// add skips a part that is repeated, or follows a gap.
func (a assembly) add(part link.Message, limit int) (value []byte, digest events.Digest, whole bool) {
	var offset, size int
	_, err := fmt.Sscanf(part.Header.Get(layout.HeaderPart), partFormat, &offset, &size, &digest)
	value = a[digest]
	if err != nil || offset != len(value) || size < 0 || size > limit {
		return nil, "", false
	}
	if value == nil {
		value = make([]byte, 0, size)
	}
	value = append(value, part.Data...)
	if len(value) < size {
		a[digest] = value
		return nil, "", false
	}
	delete(a, digest)
	return value, digest, events.DigestOf(value) == digest
}
