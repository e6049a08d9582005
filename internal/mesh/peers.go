package mesh

import (
	"context"
	"sync"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/internal/feed"
	"github.com/foldgraph/foldgraph/internal/leaf/clock"
	"github.com/foldgraph/foldgraph/streams"
)

const (
	beatEvery = 500 * time.Millisecond
	// introductions is how long a new service listens for the others before it takes its share.
	introductions = 20 * time.Millisecond
)

func peersSubject(store *streams.Store) string { return store.Namespace() + ".services" }

// Running reports whether any fold service is up.
func Running(ctx context.Context, store *streams.Store) bool {
	ctx, cancel := context.WithTimeout(ctx, 2*time.Second)
	defer cancel()
	_, err := store.Conn().RequestWithContext(ctx, peersSubject(store), nil)
	return err == nil
}

// beat is a service's sign of life.
type beat struct {
	ID       string `json:"id"`
	Sweeping bool   `json:"sweeping,omitzero"` // if it goes now, another must sweep
	Leaving  bool   `json:"leaving,omitzero"`
}

type peer struct {
	beat
	heard time.Time
}

// peers shares the partitions among the services that hear each other. Where
// their views differ, the server still delivers a partition to only one.
type peers struct {
	*Server
	id      string
	sub     *nats.Subscription
	changed chan struct{}

	mutex  sync.Mutex
	others map[string]peer
}

func newPeers(s *Server) *peers {
	return &peers{Server: s, id: events.NewID(), changed: make(chan struct{}, 1), others: map[string]peer{}}
}

func (p *peers) join() (err error) {
	p.sub, err = p.store.Conn().Subscribe(peersSubject(p.store.Store), p.hear)
	return err
}

func (p *peers) leave() {
	if p.sub != nil {
		_ = p.sub.Unsubscribe() // fails only if it has ended already
		p.announce(true)
	}
}

func (p *peers) announce(leaving bool) {
	data, _ := events.Marshal(beat{ID: p.id, Sweeping: p.sweeping.Load(), Leaving: leaving}) // it holds only our own text
	if conn := p.store.Conn(); conn.IsConnected() {
		_ = conn.Publish(peersSubject(p.store.Store), data) // the next makes up for a loss
	}
}

func (p *peers) hear(msg *nats.Msg) {
	var b beat
	if msg.Reply != "" {
		_ = msg.Respond([]byte(p.id)) // the asker gives up by itself
	}
	if events.Unmarshal(msg.Data, &b) != nil || b.ID == "" || b.ID == p.id {
		return
	}
	p.mutex.Lock()
	_, known := p.others[b.ID]
	p.others[b.ID] = peer{b, time.Now()}
	p.mutex.Unlock()
	if !known || b.Leaving {
		select {
		case p.changed <- struct{}{}:
		default:
		}
	}
}

// place forgets the services that have gone, and returns this one's rank among the rest.
func (p *peers) place() (rank, of int) {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	for id, other := range p.others {
		switch {
		case other.Leaving || time.Since(other.heard) > feed.HoldFor:
			delete(p.others, id)
			if other.Sweeping {
				p.requestSweep()
			}
		case id < p.id:
			rank++
		}
	}
	return rank, len(p.others) + 1
}

func (p *peers) count() int {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	return len(p.others) + 1
}

// run reads this service's share of the partitions, as that changes.
func (p *peers) run(ctx context.Context) {
	stops := make([]func(), len(p.partitions))
	p.announce(false)
	for alive := clock.Sleep(ctx, introductions); alive; alive = p.await(ctx) {
		p.announce(false)
		rank, of := p.place()
		for i, partition := range p.partitions {
			if mine := i%of == rank; mine && stops[i] == nil {
				stops[i] = background(ctx, func(ctx context.Context) { p.readPartition(ctx, partition) })
			} else if !mine && stops[i] != nil {
				stops[i]()
				stops[i] = nil
			}
		}
	}
	for _, stop := range stops {
		if stop != nil {
			stop()
		}
	}
}

func (p *peers) await(ctx context.Context) bool {
	select {
	case <-p.changed:
	case <-time.After(beatEvery):
	case <-ctx.Done():
	}
	return ctx.Err() == nil
}

// background starts run, and returns a function that ends its context and waits for it.
func background(ctx context.Context, run func(context.Context)) (stop func()) {
	ctx, cancel := context.WithCancel(ctx)
	var running sync.WaitGroup
	running.Go(func() { run(ctx) })
	return func() {
		cancel()
		running.Wait()
	}
}
