package service

import (
	"time"

	"github.com/hashicorp/golang-lru/v2/simplelru"

	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/fold"
	"github.com/foldgraph/foldgraph/internal/history"
)

const (
	restingMost  = 1024
	restingBytes = 48 << 20
	// A smaller thread is read again in about the time it takes to check it.
	restingWorthBytes = 8 << 10
	restingLargest    = 128 << 20
	taskBytes         = 512
)

// resting is a thread whose actor has ended.
type resting struct {
	thread *history.Thread
	away   map[string]*fold.Task
	awayAt time.Time
	held   map[string]*heldTasks
}

func (r resting) bytes() int { return r.thread.Size() + r.thread.Unsaved + len(r.away)*taskBytes }

// tooLarge reports whether keeping the thread would leave too little for the next large one.
func (r resting) tooLarge() bool {
	state, writes := r.thread.Memory()
	return state+writes > restingLargest
}

// restingThreads keeps a bounded few of the threads that are costly to load, so
// that the next turn of a long conversation reads only what is new.
type restingThreads struct {
	recent *simplelru.LRU[events.Key, resting]
	bytes  int
}

func newRestingThreads() *restingThreads {
	r := new(restingThreads)
	r.recent, _ = simplelru.NewLRU(restingMost, func(_ events.Key, gone resting) { r.bytes -= gone.bytes() })
	return r
}

func (r *restingThreads) put(key events.Key, thread resting) {
	if !thread.thread.Exists() || thread.bytes() < restingWorthBytes || thread.tooLarge() {
		return
	}
	r.recent.Add(key, thread)
	r.bytes += thread.bytes()
	for r.bytes > restingBytes && r.recent.Len() > 1 {
		r.recent.RemoveOldest()
	}
}

func (r *restingThreads) take(key events.Key) resting {
	thread, _ := r.recent.Peek(key)
	r.recent.Remove(key)
	return thread
}
