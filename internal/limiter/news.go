package limiter

import (
	"encoding/json"

	"github.com/foldgraph/foldgraph/events"
)

// news is what one process tells the others. It only saves time, so it may be lost.
type news struct {
	From string `json:"from"`
	// Room is a gate in which it has left a slot.
	Room events.Key `json:"room,omitzero"`
	// Thread and Ticket are an attempt that it has started. Any process that has looked
	// at the thread has that in line too, and would waste a turn on it.
	Thread events.Key `json:"thread,omitzero"`
	Ticket string     `json:"ticket,omitzero"`
}

func (l *Limiter) tell(n news) {
	n.From = l.process
	if data, err := json.Marshal(n); err == nil {
		l.Store.SendLimitNews(data)
	}
}

// listenToNews subscribes on first use.
func (l *Limiter) listenToNews() {
	l.listen.Do(func() {
		if stop, err := l.Store.OnLimitNews(l.hear); err == nil {
			l.stopListen = stop
		}
	})
}

func (l *Limiter) hear(data []byte) {
	var n news
	if json.Unmarshal(data, &n) != nil || n.From == l.process {
		return
	}
	l.mutex.Lock()
	defer l.mutex.Unlock()
	if g := l.gates[n.Room]; g != nil && g.line.length > 0 {
		g.wake()
	}
	if r := l.asked[n.Thread][n.Ticket]; r != nil && r.place != nil {
		r.gate.withdraw(r)
		l.forget(r)
	}
}
