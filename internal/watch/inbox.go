package watch

import (
	"sync"

	"github.com/foldgraph/foldgraph/events"
)

// What a watcher holds for a reader who has fallen behind.
const (
	maxLiveBytes  = 2 << 20
	maxChunkBytes = 4 << 20
	itemBytes     = 128 // counted for each, beside its data
)

// inbox takes what the live subjects bring, and never makes them wait.
type inbox struct {
	ready chan struct{}

	mutex     sync.Mutex
	live      []liveEvent
	liveBytes int
	missed    map[*follower]bool // events of theirs did not fit

	chunks     map[string]*backlog // by ticket
	fresh      []string            // the tickets that have new chunks
	chunkBytes int
	dropped    int
	round      int
}

type liveEvent struct {
	by    *follower
	event events.Event
}

// backlog is the chunks of one attempt. They wait until it is seen to start.
type backlog struct {
	chunks [][]byte
	bytes  int
	fresh  bool
	round  int // when the first came
}

func newInbox() *inbox {
	return &inbox{ready: make(chan struct{}, 1), missed: map[*follower]bool{}, chunks: map[string]*backlog{}}
}

func (in *inbox) notify() {
	select {
	case in.ready <- struct{}{}:
	default:
	}
}

func (in *inbox) putEvent(by *follower, event events.Event) {
	in.mutex.Lock()
	defer in.mutex.Unlock()
	defer in.notify()
	size := len(event.Data) + itemBytes
	if in.liveBytes+size > maxLiveBytes {
		in.missed[by] = true
		return
	}
	in.live, in.liveBytes = append(in.live, liveEvent{by, event}), in.liveBytes+size
}

// takeEvents returns what was heard, and then a cue to read for whoever missed some.
func (in *inbox) takeEvents() []liveEvent {
	in.mutex.Lock()
	defer in.mutex.Unlock()
	taken := in.live
	for by := range in.missed {
		taken = append(taken, liveEvent{by: by})
	}
	in.live, in.liveBytes = nil, 0
	clear(in.missed)
	return taken
}

func (in *inbox) putChunk(ticket string, data []byte) {
	in.mutex.Lock()
	defer in.mutex.Unlock()
	defer in.notify()
	size := len(ticket) + len(data) + itemBytes
	if in.chunkBytes+size > maxChunkBytes {
		in.dropped++
		return
	}
	b := in.chunks[ticket]
	if b == nil {
		b = &backlog{round: in.round}
		in.chunks[ticket] = b
	}
	if !b.fresh {
		b.fresh, in.fresh = true, append(in.fresh, ticket)
	}
	b.chunks, b.bytes, in.chunkBytes = append(b.chunks, data), b.bytes+size, in.chunkBytes+size
}

func (in *inbox) takeFresh() (tickets []string) {
	in.mutex.Lock()
	defer in.mutex.Unlock()
	tickets, in.fresh = in.fresh, nil
	return tickets
}

// takeChunks returns an attempt's chunks, and how many of any have been dropped.
func (in *inbox) takeChunks(ticket string) (chunks [][]byte, dropped int) {
	in.mutex.Lock()
	defer in.mutex.Unlock()
	if b := in.chunks[ticket]; b != nil {
		chunks, in.chunkBytes = b.chunks, in.chunkBytes-b.bytes
		delete(in.chunks, ticket)
	}
	dropped, in.dropped = in.dropped, 0
	return chunks, dropped
}

func (in *inbox) crowded() bool {
	in.mutex.Lock()
	defer in.mutex.Unlock()
	return in.chunkBytes > maxChunkBytes/2
}

// beginRound comes before a read of the log.
func (in *inbox) beginRound() {
	in.mutex.Lock()
	defer in.mutex.Unlock()
	in.round++
}

// endRound forgets the chunks that the read has found no running task for: they
// came late, or from a subgraph that is not watched.
func (in *inbox) endRound(running func(ticket string) bool) {
	in.mutex.Lock()
	defer in.mutex.Unlock()
	for ticket, b := range in.chunks {
		if b.round < in.round && !running(ticket) {
			in.chunkBytes -= b.bytes
			delete(in.chunks, ticket)
		}
	}
}
