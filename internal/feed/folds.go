package feed

import (
	"math"

	"github.com/hashicorp/golang-lru/v2/simplelru"

	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/internal/history"
)

const (
	// foldsMemory bounds the folds that a feed keeps, apart from the latest.
	foldsMemory = 128 << 20
	// threadMemory is about what a fold takes without its values.
	threadMemory = 4 << 10
)

// thread is what a feed keeps of one thread.
type thread struct {
	id     string
	fold   *history.Thread // nil if it cannot be folded
	damage error           // why not; nil if that is because it is being deleted
	memory int
}

// folds keeps the threads that had an event last.
type folds struct {
	*simplelru.LRU[events.Key, *thread]
	memory, limit int
}

func newFolds(limit int) *folds {
	f := &folds{limit: limit}
	onEvict := func(_ events.Key, gone *thread) { f.memory -= gone.memory }
	f.LRU, _ = simplelru.NewLRU(math.MaxInt, onEvict) // only a size below 1 fails
	return f
}

// keep adds a thread that is new or has changed. Any other under its key must have been removed.
func (f *folds) keep(key events.Key, t *thread) {
	f.memory -= t.memory
	t.memory = threadMemory
	if t.fold != nil {
		state, writes := t.fold.Memory()
		t.memory += state + writes
	}
	f.memory += t.memory
	f.Add(key, t)
	for f.memory > f.limit && f.Len() > 1 {
		f.RemoveOldest()
	}
}
