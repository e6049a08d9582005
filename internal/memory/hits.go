package memory

import (
	"slices"
	"sync"
)

type hit struct {
	entry     *entry
	score     float64
	estimated bool // the score is only an upper bound
}

// hits is a heap with the best on top. Names break ties, so pages never overlap.
type hits []hit

// hitPool keeps a search of many items from leaving megabytes of garbage.
var hitPool = sync.Pool{New: func() any { return new(hits) }}

func newHits() hits { return *hitPool.Get().(*hits) }

// release returns hits to the pool. Call it on the whole slice, once nothing uses it.
func (h hits) release() {
	clear(h)
	h = h[:0]
	hitPool.Put(&h)
}

func (h hits) Len() int      { return len(h) }
func (h hits) Swap(i, j int) { h[i], h[j] = h[j], h[i] }
func (h *hits) Push(x any)   { *h = append(*h, x.(hit)) }

func (h hits) Less(i, j int) bool {
	if h[i].score != h[j].score {
		return h[i].score > h[j].score
	}
	a, b := h[i].entry, h[j].entry
	if a.space == b.space {
		return a.key < b.key
	}
	return slices.Compare(a.space.namespace, b.space.namespace) < 0
}

func (h *hits) Pop() any {
	last := (*h)[len(*h)-1]
	*h = (*h)[:len(*h)-1]
	return last
}
