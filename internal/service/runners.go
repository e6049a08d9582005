package service

import (
	"context"
	"errors"
	"strings"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"

	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/streams"
)

const (
	// A runner starts tasks only within lease of knowing that it holds the head.
	// Others wait longer than that for its answer before they take over, so one
	// that wakes from a pause starts nothing stale.
	lease         = time.Second
	answerTimeout = 2 * time.Second
	// reconnectGrace lets a runner find the server again after a restart.
	reconnectGrace = 750 * time.Millisecond
	askAgainAfter  = 50 * time.Millisecond
	goneFor        = 3 * time.Second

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

// question asks a runner whether it drives a thread.
type question struct {
	Key events.Key `json:"key"`
	// Yield makes it pause, so that the asker's compare-and-set can win against a
	// thread that commits without a break.
	Yield bool `json:"yield,omitzero"`
	// Changed says that the asker is done, and the log may have moved.
	Changed bool `json:"changed,omitzero"`
	// Stopped is the ticket of a subgraph that has stopped.
	Stopped string `json:"stopped,omitzero"`
}

// runners is how processes ask each other who drives a thread.
type runners struct {
	s    *Service
	id   string
	stop func()
	gone *lru.Cache[string, time.Time]
}

func attend(s *Service) (*runners, error) {
	id := s.NewID()
	r := &runners{s: s, id: id[max(0, len(id)-12):]}
	r.gone, _ = lru.New[string, time.Time](256)
	var err error
	r.stop, err = s.Log.ServePings(r.id, r.answer)
	return r, err
}

// name is what this process writes in a record as its runner.
func (r *runners) name() string {
	if r.s.serving.Load() {
		return r.id + servingMark
	}
	return r.id
}

func (r *runners) isSelf(runner string) bool { return strings.TrimSuffix(runner, servingMark) == r.id }

func (r *runners) answer(request []byte) []byte {
	var q question
	if events.Unmarshal(request, &q) != nil {
		return []byte(gone)
	}
	return []byte(r.hear(q))
}

func (r *runners) hear(q question) liveness {
	r.s.mutex.Lock()
	defer r.s.mutex.Unlock()
	a := r.s.actors[q.Key]
	if a != nil && (q.Yield || q.Changed || q.Stopped != "") {
		a.mailbox.hear(q)
		a.ring()
	}
	if a != nil && a.driving.Load() {
		return driving
	}
	return r.whenNotDriving()
}

func (r *runners) whenNotDriving() liveness {
	if r.s.serving.Load() && !r.s.draining.Load() {
		return parked
	}
	return gone
}

// ask puts a question to another process. With patience it allows for one that
// is reconnecting, which matters only before taking its thread.
func (r *runners) ask(ctx context.Context, runner string, q question, patience time.Duration) liveness {
	id := strings.TrimSuffix(runner, servingMark)
	request, _ := events.Marshal(q) // it holds only our own text
	if since, known := r.gone.Get(id); known && time.Since(since) < goneFor {
		return gone
	}
	for began := time.Now(); ctx.Err() == nil; {
		limited, cancel := context.WithTimeout(ctx, answerTimeout)
		answer, err := r.s.Log.Ask(limited, id, request)
		cancel()
		switch {
		case err == nil:
			return liveness(answer)
		case patience == 0:
			return gone
		case time.Since(began) >= answerTimeout || errors.Is(err, streams.ErrNoRunner) && time.Since(began) >= patience:
			r.gone.Add(id, time.Now())
			return gone
		}
		select {
		case <-time.After(askAgainAfter):
		case <-ctx.Done():
		}
	}
	return driving // nothing is taken over on a doubt
}

// Driven reports whether a live process drives the thread whose last record
// names runner. It loads nothing, and tells that process to look at the log if
// changed is set.
func (s *Service) Driven(ctx context.Context, key events.Key, runner string, changed bool) bool {
	q := question{Key: key, Changed: changed}
	switch {
	case runner == "":
		return false
	case s.runners.isSelf(runner):
		return s.runners.hear(q) == driving
	}
	return s.runners.ask(ctx, runner, q, 0) == driving
}
