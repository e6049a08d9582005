package service

import (
	"time"

	"github.com/hashicorp/golang-lru/v2/simplelru"

	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/fold"
	"github.com/foldgraph/foldgraph/internal/history"
)

const (
	cacheThreads = 1024
	cacheBytes   = 48 << 20
	// A thread below minCachedBytes is read again in about the time it takes to check it.
	minCachedBytes = 8 << 10
	// A thread above maxCachedMemory would leave too little for the next large one.
	maxCachedMemory = 128 << 20
	cachedTaskBytes = 512
)

// cachedThread is what an actor that has ended leaves to the next.
type cachedThread struct {
	thread       *history.Thread
	dispatched   map[string]*fold.Task
	dispatchedAt time.Time
	held         map[string]*heldTasks
}

func (c cachedThread) bytes() int {
	return c.thread.Size() + c.thread.Unsaved + len(c.dispatched)*cachedTaskBytes
}

// threadCache keeps a bounded few of the threads that are costly to load, so
// that the next turn of a long conversation reads only what is new.
type threadCache struct {
	recent *simplelru.LRU[events.Key, cachedThread]
	bytes  int
}

func newThreadCache() *threadCache {
	c := new(threadCache)
	evicted := func(_ events.Key, gone cachedThread) { c.bytes -= gone.bytes() }
	c.recent, _ = simplelru.NewLRU(cacheThreads, evicted) // only a size below 1 fails
	return c
}

func (c *threadCache) put(key events.Key, cached cachedThread) {
	if !cached.thread.Exists() || cached.bytes() < minCachedBytes {
		return
	}
	if state, writes := cached.thread.Memory(); state+writes > maxCachedMemory {
		return
	}
	c.recent.Add(key, cached)
	c.bytes += cached.bytes()
	for c.bytes > cacheBytes && c.recent.Len() > 1 {
		c.recent.RemoveOldest()
	}
}

// take returns the zero value for a thread that is not there.
func (c *threadCache) take(key events.Key) cachedThread {
	cached, _ := c.recent.Peek(key)
	c.recent.Remove(key)
	return cached
}
