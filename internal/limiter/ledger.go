package limiter

import (
	"cmp"
	"encoding/json"
	"maps"
	"time"

	"github.com/foldgraph/foldgraph/graph"
	"github.com/foldgraph/foldgraph/streams"
)

const (
	// lease is how long a process's slots outlast its last word. It is longer than a cluster's election.
	lease = 15 * time.Second
	// renewEvery is how often a process says again what it holds.
	renewEvery = 3 * time.Second
)

// ledger is the state of one limit that all processes share. Each states its own
// slots as a total, so a change that is lost or repeated is mended by the next.
type ledger struct {
	Next    time.Time       `json:"next,omitzero"`    // no attempt starts before then
	Spacing float64         `json:"spacing,omitzero"` // that Next was worked out with
	Users   map[string]user `json:"users,omitempty"`  // by process
}

// user is a process that holds slots, or waits.
type user struct {
	Slots   int       `json:"slots,omitzero"`
	Since   time.Time `json:"since,omitzero"` // when it began to wait for its next turn; zero if it does not
	Expires time.Time `json:"expires"`
}

// readLedger leaves out the processes whose lease has run out.
func readLedger(data []byte, now time.Time) *ledger {
	book := &ledger{Users: map[string]user{}}
	if json.Unmarshal(data, book) != nil || book.Users == nil { // it is derived, so it may start anew
		book = &ledger{Users: map[string]user{}}
	}
	maps.DeleteFunc(book.Users, func(_ string, u user) bool { return u.Expires.Before(now) })
	return book
}

// headroom lengthens a rate's period, for starts that are a little late and requests that overtake each other.
func headroom(limit graph.Limit) time.Duration { return max(50*time.Millisecond, limit.Period/100) }

// spacing is the time between two starts, in nanoseconds, or 0 without a rate.
func spacing(limit graph.Limit) float64 {
	if limit.Rate == 0 {
		return 0
	}
	return float64(limit.Period+headroom(limit)) / float64(limit.Rate)
}

// boundedWait converts nanoseconds, up to the longest that the store remembers.
func boundedWait(nanoseconds float64) time.Duration {
	return time.Duration(min(nanoseconds, float64(streams.LimitMemory)))
}

// adopt scales what is left of the present pause to the limit's figures, which a deployment may have changed.
func (b *ledger) adopt(limit graph.Limit, now time.Time) (changed bool) {
	before := b.Spacing
	b.Spacing = spacing(limit)
	if before == b.Spacing || before == 0 || !b.Next.After(now) {
		return false
	}
	b.Next = now.Add(boundedWait(float64(b.Next.Sub(now)) / before * b.Spacing))
	return true
}

// startTime is when an attempt may start. The zero value is any time.
type startTime struct{ from, until time.Time }

// reserve takes the next start, no earlier than earliest. An attempt may be late for it by half
// of the slack, which is the headroom and the one start that a period may hold over its rate.
func (b *ledger) reserve(limit graph.Limit, cost float64, earliest time.Time) startTime {
	if limit.Rate == 0 {
		return startTime{}
	}
	from := later(b.Next, earliest)
	b.Next = from.Add(boundedWait(cost * b.Spacing))
	return startTime{from, from.Add((headroom(limit) + time.Duration(b.Spacing)) / 2)}
}

func later(a, b time.Time) time.Time {
	if a.After(b) {
		return a
	}
	return b
}

// others sums up every process but one.
func (b *ledger) others(process string) (slots int, waiting bool) {
	for name, u := range b.Users {
		if name != process {
			slots, waiting = slots+u.Slots, waiting || !u.Since.IsZero()
		}
	}
	return slots, waiting
}

// isAnothersTurn reports whether a process waits that holds fewer slots, or as many and has waited longer.
func (b *ledger) isAnothersTurn(process string, slots int, now time.Time) bool {
	since := cmp.Or(b.Users[process].Since, now)
	for name, u := range b.Users {
		ahead := cmp.Or(cmp.Compare(u.Slots, slots), u.Since.Compare(since)) < 0
		if name != process && !u.Since.IsZero() && ahead {
			return true
		}
	}
	return false
}

// state writes down what a process holds and wants. One that has had a turn goes to the back.
func (b *ledger) state(process string, slots int, waits, hadTurn bool, now time.Time) (changed bool) {
	before, listed := b.Users[process]
	if slots == 0 && !waits {
		delete(b.Users, process)
		return listed
	}
	u := user{Slots: slots, Expires: now.Add(lease)}
	if slots == 0 { // it will not look again before the next start
		u.Expires = later(now, b.Next).Add(lease)
	}
	switch {
	case waits && (hadTurn || before.Since.IsZero()):
		u.Since = now
	case waits:
		u.Since = before.Since
	}
	b.Users[process] = u
	return u.Slots != before.Slots || !u.Since.Equal(before.Since) || u.Expires.Sub(before.Expires) >= renewEvery
}
