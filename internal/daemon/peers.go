package daemon

import (
	"context"
	"iter"
	"sync"
	"time"

	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/internal/leaf/clock"
	"github.com/foldgraph/foldgraph/streams"
)

const (
	heartbeatEvery = 500 * time.Millisecond
	// joinWait is how long a new service listens for the others before it takes its share.
	joinWait = 20 * time.Millisecond
)

type heartbeat struct {
	ID       string `json:"id"`
	Sweeping bool   `json:"sweeping,omitzero"` // if it goes now, another must sweep
	Leaving  bool   `json:"leaving,omitzero"`
}

type peer struct {
	heartbeat
	heard time.Time
}

// peers ranks the services that hear each other, so that they can share the partitions.
// Where their views differ, the server still delivers a partition to only one.
type peers struct {
	id      string
	store   *streams.Store
	sweeper *sweeper
	stop    func() // nil until it has joined
	changed chan struct{}

	mutex  sync.Mutex
	others map[string]peer
}

func newPeers(store *streams.Store, sweeper *sweeper) *peers {
	return &peers{
		id: events.NewID(), store: store, sweeper: sweeper,
		changed: make(chan struct{}, 1), others: map[string]peer{},
	}
}

func (p *peers) join() (err error) {
	p.stop, err = p.store.JoinServices(p.id, p.onHeartbeat)
	return err
}

func (p *peers) leave() {
	if p.stop != nil {
		p.stop()
		p.announce(true)
	}
}

func (p *peers) announce(leaving bool) {
	beat := heartbeat{ID: p.id, Sweeping: p.sweeper.busy.Load(), Leaving: leaving}
	data, _ := events.Marshal(beat) // it holds only our own text
	p.store.Heartbeat(data)
}

func (p *peers) onHeartbeat(data []byte) {
	var beat heartbeat
	if events.Unmarshal(data, &beat) != nil || beat.ID == "" || beat.ID == p.id {
		return
	}
	p.mutex.Lock()
	_, known := p.others[beat.ID]
	p.others[beat.ID] = peer{beat, time.Now()}
	p.mutex.Unlock()
	if !known || beat.Leaving {
		select {
		case p.changed <- struct{}{}:
		default:
		}
	}
}

// ranks sends heartbeats until ctx ends. After each, it yields this service's rank and the number of services.
func (p *peers) ranks(ctx context.Context) iter.Seq2[int, int] {
	return func(yield func(int, int) bool) {
		p.announce(false)
		clock.Sleep(ctx, joinWait)
		for ctx.Err() == nil {
			p.announce(false)
			if !yield(p.rank()) {
				return
			}
			select {
			case <-p.changed:
			case <-time.After(heartbeatEvery):
			case <-ctx.Done():
			}
		}
	}
}

// rank first forgets the services that have gone.
func (p *peers) rank() (rank, services int) {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	for id, other := range p.others {
		switch {
		case other.Leaving || time.Since(other.heard) > streams.HoldFor:
			delete(p.others, id)
			if other.Sweeping {
				p.sweeper.request()
			}
		case id < p.id:
			rank++
		}
	}
	return rank, len(p.others) + 1
}
