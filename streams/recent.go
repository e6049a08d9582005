package streams

import (
	"container/list"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/streams/internal/layout"
)

// An attempt's chunks are forgotten together: when it has been quiet for long, or for longest once there are too many.
const (
	keepChunksFor  = 10 * time.Minute
	maxRecentBytes = 64 << 20
	chunkOverhead  = 64 // counted for each, beside its data
)

// RecentChunks remembers the chunks that this process has heard, for those who begin to follow in mid-task.
type RecentChunks struct {
	sub     *nats.Subscription
	handled atomic.Int64

	mu        sync.Mutex
	attempts  map[events.Key]map[string]*list.Element // by ticket
	byLastUse list.List                               // of *attemptChunks, the quietest first
	bytes     int
	sweeps    bool // a sweep is due
	followers map[events.Key][]*chunkFollower
}

type attemptChunks struct {
	key    events.Key
	ticket string
	chunks []heardChunk
	bytes  int
}

type heardChunk struct {
	at   time.Time
	data []byte
}

type chunkFollower struct {
	onChunk func(ticket string, data []byte)
}

// KeepChunks hears the chunks of all threads from now on, until the store closes.
func (s *Store) KeepChunks() (_ *RecentChunks, err error) {
	r := &RecentChunks{
		attempts: map[events.Key]map[string]*list.Element{}, followers: map[events.Key][]*chunkFollower{},
	}
	r.sub, _, err = s.subscribe(s.names.Chunks(), "", func(msg *nats.Msg) {
		defer r.handled.Add(1)
		ticket, _ := s.names.TicketOfChunk(msg.Subject)
		r.hear(events.Key(layout.LastToken(msg.Subject)), ticket, heardChunk{time.Now(), msg.Data})
	})
	if err != nil {
		return nil, err
	}
	return r, nil
}

func (r *RecentChunks) hear(key events.Key, ticket string, chunk heardChunk) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, f := range r.followers[key] {
		f.onChunk(ticket, chunk.data)
	}
	if r.attempts[key] == nil {
		r.attempts[key] = map[string]*list.Element{}
	}
	size, place := len(chunk.data)+chunkOverhead, r.attempts[key][ticket]
	if place == nil {
		place = r.byLastUse.PushBack(&attemptChunks{key: key, ticket: ticket})
		r.attempts[key][ticket] = place
		size += len(key) + len(ticket) + 8*chunkOverhead
	}
	r.byLastUse.MoveToBack(place)
	a := place.Value.(*attemptChunks)
	a.chunks, a.bytes, r.bytes = append(a.chunks, chunk), a.bytes+size, r.bytes+size
	r.forget(chunk.at)
	r.sweepLater()
}

// sweepLater makes a process that hears nothing more forget too.
func (r *RecentChunks) sweepLater() {
	if r.sweeps || r.byLastUse.Len() == 0 {
		return
	}
	r.sweeps = true
	time.AfterFunc(time.Minute, func() {
		r.mu.Lock()
		defer r.mu.Unlock()
		r.sweeps = false
		r.forget(time.Now())
		r.sweepLater()
	})
}

func (r *RecentChunks) forget(now time.Time) {
	for r.byLastUse.Len() > 0 {
		a := r.byLastUse.Front().Value.(*attemptChunks)
		if r.bytes <= maxRecentBytes && now.Sub(a.chunks[len(a.chunks)-1].at) < keepChunksFor {
			return
		}
		r.byLastUse.Remove(r.byLastUse.Front())
		r.bytes -= a.bytes
		delete(r.attempts[a.key], a.ticket)
		if len(r.attempts[a.key]) == 0 {
			delete(r.attempts, a.key)
		}
	}
}

// Follow returns, by ticket, the chunks that have been sent under a key since some time. It passes
// the later ones to onChunk, which must not block. None is missed or repeated between the two.
func (r *RecentChunks) Follow(
	key events.Key, since time.Time, onChunk func(ticket string, data []byte),
) (past map[string][][]byte, _ Subscription) {
	drainSubscription(r.sub, &r.handled) // what has arrived is past
	r.mu.Lock()
	defer r.mu.Unlock()
	r.forget(time.Now())
	past = map[string][][]byte{}
	for ticket, place := range r.attempts[key] {
		for _, chunk := range place.Value.(*attemptChunks).chunks {
			if !chunk.at.Before(since) {
				past[ticket] = append(past[ticket], chunk.data)
			}
		}
	}
	f := &chunkFollower{onChunk}
	r.followers[key] = append(r.followers[key], f)
	return past, Subscription{
		Stop:   func() { r.leave(key, f) },
		Settle: func() { drainSubscription(r.sub, &r.handled) },
	}
}

func (r *RecentChunks) leave(key events.Key, f *chunkFollower) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.followers[key] = slices.DeleteFunc(r.followers[key], func(other *chunkFollower) bool { return other == f })
	if len(r.followers[key]) == 0 {
		delete(r.followers, key)
	}
}
