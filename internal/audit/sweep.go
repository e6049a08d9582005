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
	"github.com/foldgraph/foldgraph/internal/history"
	"github.com/foldgraph/foldgraph/streams"
)

// sweepBytes bounds the folds that a sweep holds, apart from the latest.
const sweepBytes = 64 << 20

// sweep verifies a whole store in one pass, which is far cheaper than a read for
// each thread. It reports no fault itself: a thread that is in any doubt, or
// that goes on after its fold was let go, is then read alone.
type sweep struct {
	*verifier
	active   *simplelru.LRU[events.Key, *threadCheck]
	bytes    int
	budget   int
	finished map[events.Key]*verifiedThread // nil for a thread in doubt
	places   map[events.Key]place           // of the subgraphs that inherit
}

// place orders the subgraphs that are read alone, so that their owners are folded forward only.
type place struct {
	family events.Key
	began  events.Time
	step   int // of its owner
}

func (p place) compare(other place) int {
	return cmp.Or(
		cmp.Compare(p.family, other.family), cmp.Compare(p.began, other.began), cmp.Compare(p.step, other.step),
	)
}

var errNotAtHand = errors.New("the sweep is not at its owner's checkpoint")

// verifiedThread is what is kept of a thread whose events were sound.
type verifiedThread struct {
	totals   Totals
	unsealed *Unsealed
	result   events.Digest        // what it gives its owner, if it is a subgraph
	had      *origins             // and how it came by that
	children map[events.Key]child // whose results it has folded
}

func (v *verifier) store(ctx context.Context) error { return v.sweep(ctx, sweepBytes) }

func (v *verifier) sweep(ctx context.Context, budget int) error {
	s := &sweep{
		verifier: v, budget: budget,
		finished: map[events.Key]*verifiedThread{}, places: map[events.Key]place{},
	}
	s.active, _ = simplelru.NewLRU(math.MaxInt, s.finish) // only a size below 1 fails
	for e, err := range history.DecodeAhead(v.source.Tail(ctx, streams.TailQuery{})) {
		if err != nil && !errors.Is(err, streams.ErrDamaged) {
			return err
		}
		s.take(e)
		v.count()
	}
	s.active.Purge()
	for key := range v.anchors {
		if _, met := s.finished[key]; !met {
			s.finished[key] = nil
		}
	}
	for key := range v.seals.keys() {
		if _, met := s.finished[key]; !met {
			s.finished[key] = nil
		}
	}
	var doubtful []events.Key
	for key, verified := range s.finished {
		if verified != nil && s.allGive(verified.children) {
			v.report.add(verified.totals)
			v.report.addUnsealed(verified.unsealed)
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

func (s *sweep) take(e *history.Decoded) {
	t, active := s.active.Get(e.Key)
	if active {
		s.bytes -= t.weight()
	} else {
		if _, met := s.finished[e.Key]; met {
			s.finished[e.Key] = nil
			return
		}
		t = newThreadCheck(s.reader, e.Key, s.anchors[e.Key])
		t.fold.Inherited, t.signers = s.ownersState(t), s.Signers
		t.seal = s.seals.check(e.Key)
		s.active.Add(e.Key, t)
	}
	t.take(e)
	s.bytes += t.weight()
	for s.bytes > s.budget && s.active.Len() > 1 {
		s.active.RemoveOldest()
	}
}

// ownersState gives a subgraph the checkpoint at which the sweep has its owner. That is
// the right one for a subgraph that ran here; a copy of one is left in doubt.
func (s *sweep) ownersState(t *threadCheck) fold.Inherited {
	return func(from *events.Inheritance) (events.State, error) {
		if t.inheriting == nil || t.inheriting.Thread != t.thread {
			return nil, errNotAtHand
		}
		owner, active := s.active.Get(events.KeyOf(t.inheriting.Owner))
		if !active || owner.fault != nil {
			return nil, errNotAtHand
		}
		checkpoint := owner.fold.Checkpoint()
		if checkpoint == nil || checkpoint.Digest != from.Checkpoint {
			return nil, errNotAtHand
		}
		return checkpoint.State(), nil
	}
}

func (s *sweep) finish(key events.Key, t *threadCheck) {
	if first := t.inheriting; first != nil {
		s.places[key] = place{fold.ChunkKey(t.claimed), first.Time, first.Run.Inherits.Step}
	}
	s.bytes -= t.weight()
	t.finish()
	needsMore := len(t.rewinds)+len(t.anchors)+len(t.overrides)+len(t.sealNotes()) > 0
	if t.fault != nil || t.staged || t.leftovers || t.headSeq == 0 || needsMore {
		s.finished[key] = nil
		return
	}
	verified := &verifiedThread{totals: t.totals, unsealed: t.unsealed(), result: t.result()}
	if verified.result != "" {
		verified.had = new(t.had)
	}
	for _, c := range t.children {
		if c.folded == "" {
			continue
		}
		if verified.children == nil {
			verified.children = map[events.Key]child{}
		}
		verified.children[events.KeyOf(c.Thread(t.thread))] = c
	}
	s.finished[key] = verified
}

func (s *sweep) allGive(children map[events.Key]child) bool {
	for key, c := range children {
		verified := s.finished[key]
		if verified == nil || verified.result != c.folded || !c.allowed.allows(*verified.had) {
			return false
		}
	}
	return true
}
