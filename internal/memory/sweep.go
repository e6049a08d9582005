package memory

import (
	"context"

	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/streams"
)

// lifeEnds is fed every revision in order. It maps an item's subject to the expiry of its last revision, if any.
type lifeEnds map[string]events.Time

// take reports whether every earlier revision of r's item belongs to a life that has ended.
func (e *lifeEnds) take(subject string, r *record) bool {
	if *e == nil {
		*e = lifeEnds{}
	}
	expiry, expires := (*e)[subject]
	delete(*e, subject)
	if r.hasContent() && r.ExpiresAt != 0 {
		(*e)[subject] = r.ExpiresAt
	}
	return !r.hasContent() || expires && expiry <= r.UpdatedAt
}

// Sweeper erases the items that have expired, and finishes erasures that were cut
// short or never made. It is not safe for concurrent use.
type Sweeper struct {
	memory *Memory
	seq    uint64 // how far it has read
	ends   lifeEnds
}

// NewSweeper returns a sweeper that has read nothing.
func (m *Memory) NewSweeper() *Sweeper { return &Sweeper{memory: m} }

// Sweep reads every item at its first call, and afterwards only what is new.
func (s *Sweeper) Sweep(ctx context.Context) error {
	m := s.memory
	end, err := m.log.end(ctx)
	if err != nil {
		return err
	}
	err = m.log.scan(ctx, m.log.subjects.under(nil), s.seq, end, func(msg streams.Revision) error {
		return s.take(ctx, msg)
	})
	if err != nil {
		s.seq, s.ends = 0, nil // start over, since s.seq is past the revision that failed
		return err
	}
	s.seq = max(s.seq, end)
	now := m.now()
	for subject, expiry := range s.ends {
		if expiry > now {
			continue
		}
		if err := m.eraseIfEnded(ctx, subject); err != nil {
			return err
		}
	}
	return nil
}

func (s *Sweeper) take(ctx context.Context, msg streams.Revision) error {
	r, err := decodeRecord(msg)
	if err != nil {
		return err
	}
	s.seq = msg.Seq
	if s.ends.take(s.memory.log.subjects.item(r.Namespace, r.Key), r) {
		return s.memory.eraseBefore(ctx, r, msg.Seq)
	}
	return nil
}
