package streams

import (
	"context"
	"maps"
	"sync"
	"time"

	"github.com/foldgraph/foldgraph/streams/internal/link"
)

const (
	// warmStrideBytes is half of a stream's block, so that no block is stepped over.
	warmStrideBytes = 4 << 20
	// warmFor is half of how long a server keeps an idle block's index of subjects.
	warmFor = time.Minute
)

// warmth remembers which stretches of nearSpan sequences were lately loaded.
type warmth struct {
	mu     sync.Mutex
	loaded map[stretch]time.Time
}

type stretch struct {
	stream string
	index  uint64
}

// warm makes the server load a range's blocks one at a time. A batched get
// would load them all in one go, while it keeps every publisher waiting.
func (s *Store) warm(ctx context.Context, stream string, after, upTo uint64) error {
	var stride uint64
	for index := after / nearSpan; index <= upTo/nearSpan; index++ {
		if s.warmth.has(stretch{stream, index}) {
			continue
		}
		if stride == 0 {
			state, err := s.link.State(ctx, stream)
			if err != nil {
				return err
			}
			stride = max(1, warmStrideBytes/max(1, state.Bytes/max(1, state.Messages)))
		}
		first, last := max(index*nearSpan, after)+1, min((index+1)*nearSpan, upTo)
		for seq := first; seq <= last; seq += stride {
			if _, err := s.link.Get(ctx, stream, link.Selector{Seq: seq}); err != nil {
				return err
			}
		}
		if last+1-first == nearSpan {
			s.warmth.add(stretch{stream, index})
		}
	}
	return nil
}

func (w *warmth) has(s stretch) bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	return time.Since(w.loaded[s]) < warmFor
}

func (w *warmth) add(s stretch) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.loaded == nil {
		w.loaded = map[stretch]time.Time{}
	}
	maps.DeleteFunc(w.loaded, func(_ stretch, at time.Time) bool { return time.Since(at) > warmFor })
	w.loaded[s] = time.Now()
}
