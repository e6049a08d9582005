package sim

import (
	"fmt"
	"time"

	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/internal/service"
)

// mesh wakes a fold service for each stored event and each timer, at least once.
// It has no sweep, so a thread that the service strands stays stranded.
type mesh struct {
	w       *world
	sticky  float64 // the chance that a thread's wake-up goes to its usual service
	lag     time.Duration
	waiting map[wakeUp]bool
	timers  map[events.Key]time.Time
	unacked int
	sent    int
}

type wakeUp struct {
	key     events.Key
	recheck bool
	again   bool
}

func newMesh(w *world) *mesh {
	return &mesh{
		w: w, sticky: pick(w.dice, 0, 0.9, 1), lag: pick(w.dice, 1, 10*w.network, 50*w.network),
		waiting: map[wakeUp]bool{}, timers: map[events.Key]time.Time{},
	}
}

// stored passes over the records that need nothing, as package mesh does.
func (m *mesh) stored(key events.Key, event events.Event) {
	if !event.Write {
		h, err := events.ParseHeader(event.Data)
		if err == nil && !h.Abandons && (h.Status == events.Deleted || h.Status != events.Running && h.Queued == 0 && h.Due == 0 && h.Owner == "") {
			return
		}
	}
	m.wake(key, false)
}

func (m *mesh) wake(key events.Key, recheck bool) {
	u := wakeUp{key: key, recheck: recheck}
	m.queue(u, m.w.upTo(m.lag)+m.w.latency())
	if m.w.strikes(doubleWake) {
		m.w.after(m.w.spread(5*time.Second), func() { m.queue(u, 0) })
	}
}

// queue lets one wake-up stand for all that wait to be delivered.
func (m *mesh) queue(u wakeUp, delay time.Duration) {
	if !m.waiting[u] {
		m.waiting[u] = true
		m.unacked++
		m.w.after(delay, func() {
			delete(m.waiting, u)
			m.deliver(u)
		})
	}
}

func (m *mesh) redeliver(u wakeUp) {
	m.unacked--
	u.again = true
	m.queue(u, m.w.upTo(2*time.Second))
}

func (m *mesh) deliver(u wakeUp) {
	w, p := m.w, m.choose(u.key)
	if p == nil {
		m.redeliver(u)
		return
	}
	m.sent++
	name := fmt.Sprintf("wake-up %d of %s at %s", m.sent, short(u.key), p.name)
	w.note("%s, recheck %v", name, u.recheck)
	go func() {
		woken, err := p.service.Wake(p.ctx, u.key, u.recheck)
		w.arrive(name, func() {
			if p.down.Load() {
				m.redeliver(u)
				return
			}
			w.note("%s: %+v", name, woken)
			if w.monitor.checkError(name, err); err != nil || woken != (service.Woken{}) {
				m.redeliver(u)
				return
			}
			m.unacked--
		})
	}()
}

func (m *mesh) choose(key events.Key) *process {
	var able []*process
	for _, p := range m.w.processes {
		if p.serves && !p.down.Load() && p.pausedUntil <= m.w.now() {
			able = append(able, p)
		}
	}
	switch {
	case able == nil:
		return nil
	case m.w.chance(m.sticky):
		return able[int(key[0])%len(able)]
	}
	return pick(m.w.dice, able...)
}

// setTimer replaces a thread's one timer.
func (m *mesh) setTimer(key events.Key, at time.Time) {
	if m.timers[key] = at; at.IsZero() {
		return
	}
	m.w.after(max(0, time.Until(at)), func() {
		if m.timers[key].Equal(at) {
			delete(m.timers, key)
			m.w.count("timer")
			m.wake(key, true)
		}
	})
}
