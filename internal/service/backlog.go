package service

import (
	"sync"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"
	"go.uber.org/zap"

	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/internal/leaf/clock"
)

const (
	// rememberedBacklogs outlive their actors, since threads park while their tasks wait.
	rememberedBacklogs = 4096
	// A queue is looked at soon after tasks were let in, and then ever more seldom.
	minQueuePoll = time.Millisecond
	maxQueuePoll = 500 * time.Millisecond
)

type backlogName struct{ root, queue string }

// backlog bounds how many tasks of a family wait in one queue, which is first in, first out.
// Tasks that workers have taken do not count, so any number of workers can be kept busy.
type backlog struct {
	backlogName
	s *Service

	mutex   sync.Mutex
	granted int                // tasks that are about to be sent
	sent    int                // at least as many as still wait
	line    []events.Key       // the threads that have more to send, in order
	wants   map[events.Key]int // how many, for each of those
}

// grant lets a thread send some tasks. It must end with done.
type grant struct {
	*backlog
	tasks int
}

func newBacklogs() *lru.Cache[backlogName, *backlog] {
	recent, _ := lru.New[backlogName, *backlog](rememberedBacklogs) // only a size below 1 fails
	return recent
}

func (s *Service) backlogOf(root, queue string) *backlog {
	name := backlogName{root, queue}
	if known, found := s.backlogs.Get(name); found {
		return known
	}
	fresh := &backlog{backlogName: name, s: s}
	if known, found, _ := s.backlogs.PeekOrAdd(name, fresh); found {
		return known
	}
	return fresh
}

// ask grants as many of a thread's tasks as there is room for. If that is none, the
// thread gets a grant in its inbox when its turn has come, also if it has parked by then.
func (b *backlog) ask(key events.Key, want int) grant {
	b.mutex.Lock()
	defer b.mutex.Unlock()
	if len(b.line) == 0 && b.room() > 0 {
		tasks := min(want, b.room())
		b.granted += tasks
		return grant{b, tasks}
	}
	if len(b.line) == 0 {
		b.wants = map[events.Key]int{}
		b.s.working.Go(b.watch)
	}
	if b.wants[key] == 0 {
		b.line = append(b.line, key)
	}
	b.wants[key] = want
	return grant{b, 0}
}

func (b *backlog) room() int { return b.s.Limits.Backlog - b.granted - b.sent }

// done says how many of the granted tasks have been sent, and gives back the rest.
func (g grant) done(sent int) {
	g.mutex.Lock()
	defer g.mutex.Unlock()
	g.granted -= g.tasks
	g.sent += sent
}

// watch serves the line as workers take tasks, until it is empty.
func (b *backlog) watch() {
	// Once the queue has given out `at` tasks in all, `tasks` of those that were sent are among them.
	var mark struct {
		at    uint64
		tasks int
	}
	// The server counts a task a little after it has stored it. So a look is believed
	// only about the tasks that were sent before the look that preceded it.
	counted := 0
	for pause := minQueuePoll; ; pause = min(2*pause, maxQueuePoll) {
		b.mutex.Lock()
		sent := b.sent
		b.mutex.Unlock()
		if !clock.Sleep(b.s.ctx, pause) {
			return
		}
		b.s.backlogs.Get(b.backlogName) // it is in use, so it is not to be forgotten
		waiting, taken, err := b.s.Log.QueueLength(b.s.ctx, b.queue)
		if err != nil {
			b.s.Logger.Debug("a queue cannot be read for now", zap.String("queue", b.queue), zap.Error(err))
			continue
		}

		left, end := counted, taken+uint64(waiting)
		if mark.tasks > 0 && taken >= min(mark.at, end) {
			left -= mark.tasks
			mark.tasks = 0
		}
		left = min(left, waiting)
		if mark.tasks == 0 || mark.tasks > left {
			mark.at, mark.tasks = end, left
		}

		gone := counted - left
		counted = sent - gone
		grants, done := b.serve(gone)
		for _, g := range grants {
			b.deliver(g.key, g.grant)
			pause = minQueuePoll / 2
		}
		if done {
			return
		}
	}
}

type grantFor struct {
	grant
	key events.Key
}

// serve notes that some tasks wait no more, and shares out the room. It waits for half of
// the room to be free, so that a long backlog is sent in few batches.
func (b *backlog) serve(taken int) (grants []grantFor, done bool) {
	b.mutex.Lock()
	defer b.mutex.Unlock()
	b.sent = max(0, b.sent-taken)
	if b.room() < b.s.Limits.Backlog/2 {
		return nil, false
	}
	for len(b.line) > 0 && b.room() > 0 {
		key := b.line[0]
		tasks := min(b.wants[key], b.room())
		b.line = b.line[1:]
		delete(b.wants, key)
		b.granted += tasks
		grants = append(grants, grantFor{grant{b, tasks}, key})
	}
	return grants, len(b.line) == 0
}

func (b *backlog) deliver(key events.Key, g grant) {
	if b.s.post(key, func(m *messages) { m.grants = append(m.grants, g) }) != nil {
		g.done(0)
	}
}
