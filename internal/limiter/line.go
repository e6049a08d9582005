package limiter

import (
	"container/list"

	"github.com/foldgraph/foldgraph/events"
)

// line is the requests that wait at one gate. Threads take turns, and each has its own in order.
type line struct {
	length   int
	late     list.List // of the *request that need only another time to start, which go first
	turns    list.List // of *list.List, one for each thread
	byThread map[events.Key]*list.Element
}

func (l *line) add(r *request) {
	l.length++
	if r.again != nil {
		r.place = l.late.PushBack(r)
		return
	}
	if l.byThread == nil {
		l.byThread = map[events.Key]*list.Element{}
	}
	if l.byThread[r.thread] == nil {
		l.byThread[r.thread] = l.turns.PushBack(list.New())
	}
	r.place = l.byThread[r.thread].Value.(*list.List).PushBack(r)
}

// remove takes a request out. If that was its thread's turn, the thread goes to the back.
func (l *line) remove(r *request, hadTurn bool) {
	place := r.place
	l.length, r.place = l.length-1, nil
	if r.again != nil {
		l.late.Remove(place)
		return
	}
	turn := l.byThread[r.thread]
	own := turn.Value.(*list.List)
	own.Remove(place)
	if own.Len() == 0 {
		l.turns.Remove(turn)
		delete(l.byThread, r.thread)
	} else if hadTurn {
		l.turns.MoveToBack(turn)
	}
}

// first lists up to most requests in the order of their turns.
func (l *line) first(most int) (requests []*request) {
	for place := l.late.Front(); place != nil && len(requests) < most; place = place.Next() {
		requests = append(requests, place.Value.(*request))
	}
	var places []*list.Element
	for turn := l.turns.Front(); turn != nil && len(places) < most; turn = turn.Next() {
		places = append(places, turn.Value.(*list.List).Front())
	}
	for i := 0; i < len(places) && len(requests) < most; i++ {
		requests = append(requests, places[i].Value.(*request))
		if next := places[i].Next(); next != nil {
			places = append(places, next)
		}
	}
	return requests
}
