package feed

import (
	"math"

	"github.com/hashicorp/golang-lru/v2/simplelru"

	"github.com/foldgraph/foldgraph/events"
)

// cache keeps something of the threads that had an event last, within a limit on all but the latest.
type cache[T any] struct {
	lru           *simplelru.LRU[events.Key, weighed[T]]
	memory, limit int
}

type weighed[T any] struct {
	value  T
	memory int
}

func newCache[T any](limit int) *cache[T] {
	c := &cache[T]{limit: limit}
	onEvict := func(_ events.Key, gone weighed[T]) { c.memory -= gone.memory }
	c.lru, _ = simplelru.NewLRU(math.MaxInt, onEvict) // only a size below 1 fails
	return c
}

func (c *cache[T]) get(key events.Key) (T, bool) {
	found, known := c.lru.Get(key)
	return found.value, known
}

func (c *cache[T]) put(key events.Key, value T, memory int) {
	replaced, _ := c.lru.Peek(key)
	c.memory += memory - replaced.memory
	c.lru.Add(key, weighed[T]{value, memory})
	for c.memory > c.limit && c.lru.Len() > 1 {
		c.lru.RemoveOldest()
	}
}

func (c *cache[T]) remove(key events.Key) { c.lru.Remove(key) }
