package audit

import (
	"cmp"
	"context"
	"errors"
	"math"
	"slices"

	"github.com/hashicorp/golang-lru/v2/simplelru"

	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/fold"
	"github.com/foldgraph/foldgraph/streams"
)

// sweepBytes bounds the folds that a sweep holds, apart from the latest.
const sweepBytes = 64 << 20

// sweep verifies a whole store in one pass, which is far cheaper than a read for
// each thread. It only acquits: a thread that is in any doubt, or that goes on
// after its fold was let go, is then read alone.
type sweep struct {
	*verifier
	active  *simplelru.LRU[events.Key, *refold]
	bytes   int
	budget  int
	settled map[events.Key]*acquittal // nil for a thread in doubt
	places  map[events.Key]place      // of the subgraphs that inherit
}

// place orders the subgraphs that are read alone, so that their owners are folded forward only.
type place struct {
	family events.Key
	began  events.Time
	step   int // of its owner
}

func (p place) compare(other place) int {
	return cmp.Or(cmp.Compare(p.family, other.family), cmp.Compare(p.began, other.began), cmp.Compare(p.step, other.step))
}

var errNotAtHand = errors.New("the sweep is not at its owner's checkpoint")

// acquittal is what is kept of a thread whose events were sound.
type acquittal struct {
	totals   Totals
	result   events.Digest                // what it gives its owner, if it is a subgraph
	children map[events.Key]events.Digest // and what its own must give
}

func (v *verifier) store(ctx context.Context) error { return v.sweep(ctx, sweepBytes) }

func (v *verifier) sweep(ctx context.Context, budget int) error {
	s := &sweep{verifier: v, budget: budget, settled: map[events.Key]*acquittal{}, places: map[events.Key]place{}}
	s.active, _ = simplelru.NewLRU(math.MaxInt, s.settle) // only a size below 1 fails
	for e, err := range decodeAhead(v.source.Tail(ctx, streams.TailQuery{})) {
		if err != nil && !errors.Is(err, streams.ErrDamaged) {
			return err
		}
		s.take(e)
		v.count()
	}
	s.active.Purge()
	for key := range v.anchors {
		if _, met := s.settled[key]; !met {
			s.settled[key] = nil
		}
	}
	var doubtful []events.Key
	for key, a := range s.settled {
		if a != nil && s.allGive(a.children) {
			v.report.add(a.totals)
		} else {
			doubtful = append(doubtful, key)
		}
	}
	slices.SortFunc(doubtful, func(a, b events.Key) int { return s.places[a].compare(s.places[b]) })
	for _, key := range doubtful {
		if _, err := v.one(ctx, key, ""); err != nil {
			return err
		}
	}
	return nil
}

func (s *sweep) take(e *decoded) {
	r, active := s.active.Get(e.Key)
	if active {
		s.bytes -= r.weight()
	} else {
		if _, met := s.settled[e.Key]; met {
			s.settled[e.Key] = nil
			return
		}
		r = newRefold(s.reader, e.Key, s.anchors[e.Key])
		r.fold.Inherited = s.ownersState(r)
		s.active.Add(e.Key, r)
	}
	if r.take(e); !e.Write {
		r.staged = e.Staged
	}
	for s.bytes += r.weight(); s.bytes > s.budget && s.active.Len() > 1; {
		s.active.RemoveOldest()
	}
}

// ownersState gives a subgraph the checkpoint at which the sweep has its owner. That is
// the right one for a subgraph that ran here; a copy of one is left in doubt.
func (s *sweep) ownersState(r *refold) fold.Inherited {
	return func(from *events.Inheritance) (events.State, error) {
		if r.inheritor == nil || r.inheritor.Thread != r.thread {
			return nil, errNotAtHand
		}
		owner, active := s.active.Get(events.KeyOf(r.inheritor.Owner))
		if !active || owner.fault != nil || owner.fold.Checkpoint() == nil || owner.fold.Checkpoint().Digest != from.Checkpoint {
			return nil, errNotAtHand
		}
		return owner.fold.Checkpoint().State(), nil
	}
}

func (s *sweep) settle(key events.Key, r *refold) {
	if first := r.inheritor; first != nil {
		s.places[key] = place{fold.ChunkKey(r.claimed), first.Time, first.Run.Inherits.Step}
	}
	s.bytes -= r.weight()
	r.finish()
	if r.fault != nil || r.staged || r.leftovers || r.headSeq == 0 || len(r.rewinds)+len(r.anchors) > 0 {
		s.settled[key] = nil
		return
	}
	a := &acquittal{totals: r.totals, result: r.result()}
	for _, c := range r.children {
		if c.folded == "" {
			continue
		}
		if a.children == nil {
			a.children = map[events.Key]events.Digest{}
		}
		a.children[events.KeyOf(c.Thread(r.thread))] = c.folded
	}
	s.settled[key] = a
}

func (s *sweep) allGive(results map[events.Key]events.Digest) bool {
	for key, result := range results {
		if a := s.settled[key]; a == nil || a.result != result {
			return false
		}
	}
	return true
}
