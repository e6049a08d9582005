package service

import (
	"context"
	"errors"
	"strings"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"

	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/internal/leaf/clock"
	"github.com/foldgraph/foldgraph/streams"
)

const (
	// answerTimeout is longer than the lease, so a runner that is taken over has stopped starting tasks.
	answerTimeout = 2 * time.Second
	// reconnectGrace lets a runner find the server again after a restart.
	reconnectGrace = 750 * time.Millisecond
	askAgainAfter  = 50 * time.Millisecond
	// A runner that did not answer is not asked again for goneFor.
	goneFor        = 3 * time.Second
	rememberedGone = 256

	// servingMark ends the name of a runner that is a fold service. Its runs are
	// recovered by the next service, so they never count as crashed.
	servingMark = "+"
)

// liveness is what a thread's runner says of it.
type liveness string

const (
	driving liveness = "driving"
	parked  liveness = "parked" // a live fold service will go on with it when woken
	gone    liveness = "gone"
)

// ping asks a runner whether it drives a thread.
type ping struct {
	Key events.Key `json:"key"`
	// Yield makes it pause, so that the asker's compare-and-set can win against a
	// thread that commits without a break.
	Yield bool `json:"yield,omitzero"`
	// Changed says that the asker is done, and the log may have moved.
	Changed bool `json:"changed,omitzero"`
}

// peers is how processes ask each other who drives a thread.
type peers struct {
	s    *Service
	id   string
	stop func()
	gone *lru.Cache[string, time.Time]
}

func servePings(s *Service) (*peers, error) {
	id := s.NewID()
	p := &peers{s: s, id: id[max(0, len(id)-12):]}
	p.gone, _ = lru.New[string, time.Time](rememberedGone) // only a size below 1 fails
	var err error
	p.stop, err = s.Log.ServePings(p.id, p.answer)
	return p, err
}

// name is what this process writes in a record as its runner.
func (p *peers) name() string {
	if p.s.serving.Load() {
		return p.id + servingMark
	}
	return p.id
}

func (p *peers) isSelf(runner string) bool { return strings.TrimSuffix(runner, servingMark) == p.id }

func (p *peers) answer(request []byte) []byte {
	var q ping
	if events.Unmarshal(request, &q) != nil {
		return []byte(gone)
	}
	return []byte(p.answerPing(q))
}

func (p *peers) answerPing(q ping) liveness {
	a := p.s.actors.find(q.Key)
	if a != nil && (q.Yield || q.Changed) {
		a.inbox.put(func(m *messages) {
			m.yield = q.Yield || m.yield && !q.Changed // the end of an operation ends its pause
			m.changed = m.changed || q.Changed
		})
	}
	if a != nil && a.driving.Load() {
		return driving
	}
	return p.whenNotDriving()
}

func (p *peers) whenNotDriving() liveness {
	if p.s.serving.Load() && !p.s.draining.Load() {
		return parked
	}
	return gone
}

// ask puts a question to another process. With patience it allows for one that
// is reconnecting, which matters only before taking its thread.
func (p *peers) ask(ctx context.Context, runner string, q ping, patience time.Duration) liveness {
	id := strings.TrimSuffix(runner, servingMark)
	request, _ := events.Marshal(q) // it holds only our own text
	if since, known := p.gone.Get(id); known && time.Since(since) < goneFor {
		return gone
	}
	for began := time.Now(); ctx.Err() == nil; {
		limited, cancel := context.WithTimeout(ctx, answerTimeout)
		answer, err := p.s.Log.Ask(limited, id, request)
		cancel()
		switch {
		case err == nil:
			return liveness(answer)
		case patience == 0:
			return gone
		case time.Since(began) >= answerTimeout,
			time.Since(began) >= patience && errors.Is(err, streams.ErrNoRunner):
			p.gone.Add(id, time.Now())
			return gone
		}
		clock.Sleep(ctx, askAgainAfter)
	}
	return driving // nothing is taken over on a doubt
}

// Driven reports whether a live process drives the thread whose last record
// names runner. It loads nothing, and tells that process to look at the log if
// changed is set.
func (s *Service) Driven(ctx context.Context, key events.Key, runner string, changed bool) bool {
	q := ping{Key: key, Changed: changed}
	switch {
	case runner == "":
		return false
	case s.peers.isSelf(runner):
		return s.peers.answerPing(q) == driving
	}
	return s.peers.ask(ctx, runner, q, 0) == driving
}
