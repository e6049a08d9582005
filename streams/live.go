package streams

import (
	"slices"
	"sync"
	"sync/atomic"

	"github.com/nats-io/nats.go"

	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/streams/internal/layout"
)

// liveSubjects lets the followers of one subject share a subscription, since an
// account may allow a connection only a few.
type liveSubjects struct {
	mu       sync.Mutex
	subjects map[string]*liveSubject
}

// liveSubject is a subscription, and those who hear it.
type liveSubject struct {
	sub       *nats.Subscription
	stop      func()
	handled   atomic.Int64
	followers map[events.Key][]*follower // a slice is replaced, and never changed
}

type follower struct{ hear nats.MsgHandler }

// listen passes the messages of a subject that are about a thread to hear.
func (s *Store) listen(subject string, key events.Key, hear nats.MsgHandler) (Subscription, error) {
	s.live.mu.Lock()
	defer s.live.mu.Unlock()
	shared := s.live.subjects[subject]
	if shared == nil {
		shared = &liveSubject{followers: map[events.Key][]*follower{}}
		var err error
		shared.sub, shared.stop, err = s.subscribe(subject, "", func(msg *nats.Msg) { s.live.deliver(shared, msg) })
		if err != nil {
			return Subscription{}, err
		}
		s.live.subjects[subject] = shared
	}
	f := &follower{hear: hear}
	shared.followers[key] = append(slices.Clip(shared.followers[key]), f)
	return Subscription{
		Stop:   sync.OnceFunc(func() { s.live.leave(subject, key, f) }),
		Settle: func() { drainSubscription(shared.sub, &shared.handled) },
	}, nil
}

func (l *liveSubjects) deliver(shared *liveSubject, msg *nats.Msg) {
	defer shared.handled.Add(1)
	l.mu.Lock()
	followers := shared.followers[events.Key(layout.LastToken(msg.Subject))]
	l.mu.Unlock()
	for _, f := range followers {
		f.hear(msg)
	}
}

func (l *liveSubjects) leave(subject string, key events.Key, f *follower) {
	l.mu.Lock()
	defer l.mu.Unlock()
	shared := l.subjects[subject]
	others := slices.DeleteFunc(slices.Clone(shared.followers[key]), func(other *follower) bool { return other == f })
	if len(others) > 0 {
		shared.followers[key] = others
		return
	}
	delete(shared.followers, key)
	if len(shared.followers) == 0 {
		delete(l.subjects, subject)
		shared.stop()
	}
}
