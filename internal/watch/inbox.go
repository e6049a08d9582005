package watch

import (
	"sync"

	"github.com/foldgraph/foldgraph/events"
)

// What a watcher holds for a reader who has fallen behind.
const (
	maxHeardBytes = 2 << 20
	maxChunkBytes = 4 << 20
	itemBytes     = 128 // counted for each, beside its data
)

// inbox takes what the live subjects bring, and never makes them wait.
type inbox struct {
	bell chan struct{}

	mutex      sync.Mutex
	heard      []heard
	heardBytes int
	missed     map[*follower]bool // events of theirs did not fit

	chunks     map[string]*backlog // by ticket
	fresh      []string            // the tickets that have new chunks
	chunkBytes int
	dropped    int
	round      int
}

type heard struct {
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
	return &inbox{bell: make(chan struct{}, 1), missed: map[*follower]bool{}, chunks: map[string]*backlog{}}
}

func (in *inbox) ring() {
	select {
	case in.bell <- struct{}{}:
	default:
	}
}

func (in *inbox) putEvent(by *follower, event events.Event) {
	in.mutex.Lock()
	defer in.mutex.Unlock()
	defer in.ring()
	size := len(event.Data) + itemBytes
	if in.heardBytes+size > maxHeardBytes {
		in.missed[by] = true
		return
	}
	in.heard, in.heardBytes = append(in.heard, heard{by, event}), in.heardBytes+size
}

// takeEvents returns what was heard, and then a cue to read for whoever missed some.
func (in *inbox) takeEvents() []heard {
	in.mutex.Lock()
	defer in.mutex.Unlock()
	taken := in.heard
	for by := range in.missed {
		taken = append(taken, heard{by: by})
	}
	in.heard, in.heardBytes = nil, 0
	clear(in.missed)
	return taken
}

func (in *inbox) putChunk(ticket string, data []byte) {
	in.mutex.Lock()
	defer in.mutex.Unlock()
	defer in.ring()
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
