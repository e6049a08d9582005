package limiter

import (
	"context"
	"encoding/json"
	"errors"
	"math"
	"time"

	"go.uber.org/zap"

	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/graph"
	"github.com/foldgraph/foldgraph/streams"
)

const (
	// Starts are reserved from lead before the next one, so that their threads have time to record
	// them, and up to horizon ahead, so that a high rate takes few changes of the ledger.
	lead    = 150 * time.Millisecond
	horizon = 300 * time.Millisecond
	// grace is how long room is left to the process whose turn it is, which may have died.
	grace = 60 * time.Millisecond
	// lookEvery finds new figures, leases that have run out, and room whose announcement was lost.
	lookEvery = time.Second
	maxBatch  = 512
)

// gate is one limit, or one key of it, in this process. A timer runs it, so it has no goroutine while it waits.
type gate struct {
	l     *Limiter
	id    events.Key
	timer *time.Timer

	declared graph.Limit
	line     line
	permits  int // that have not been released
	slots    int // those of them that count toward a concurrency

	syncing, dirty bool

	// These belong to the sync in progress.
	listed     bool        // the ledger may name this process
	limit      graph.Limit // as the ledger was last read with
	quietUntil time.Time   // the rate lets nothing start before then
	yieldedAt  time.Time   // when it first left the present room to another process
}

func newGate(l *Limiter, id events.Key) *gate {
	g := &gate{l: l, id: id}
	g.timer = time.AfterFunc(lookEvery, g.run)
	return g
}

// wake makes the gate look at its ledger soon.
func (g *gate) wake() {
	g.dirty = true
	if !g.syncing {
		g.timer.Reset(0)
	}
}

func (g *gate) withdraw(r *request) {
	g.line.remove(r, false)
	if g.line.length == 0 {
		g.wake()
	}
}

func (g *gate) run() {
	l := g.l
	l.mutex.Lock()
	if g.syncing || l.gates[g.id] != g || l.ctx.Err() != nil {
		l.mutex.Unlock()
		return
	}
	g.syncing, g.dirty = true, false
	l.working.Add(1)
	defer l.working.Done()
	l.mutex.Unlock()

	l.listenToNews()
	l.syncs <- struct{}{}
	pause, err := g.sync(l.ctx)
	<-l.syncs

	l.mutex.Lock()
	defer l.mutex.Unlock()
	g.syncing = false
	switch {
	case errors.Is(err, streams.ErrConflict), err == nil && g.dirty:
		pause = 0
	case err != nil && l.ctx.Err() == nil:
		l.Logger.Warn("a limit lets nothing through for now", zap.String("limit", g.declared.Name), zap.Error(err))
		pause = lookEvery
	}
	if g.line.length == 0 && g.permits == 0 && !g.listed {
		delete(l.gates, g.id)
		g.timer.Stop()
		return
	}
	g.timer.Reset(pause)
}

// turn is what a gate means to take, once the ledger that says so is stored.
type turn struct {
	requests []*request
	starts   []startTime
	changed  bool          // the ledger is to be stored
	announce bool          // it leaves a slot for another process that waits
	pause    time.Duration // until the gate looks again
}

// sync tells the ledger what this process holds, and takes what there is room for.
func (g *gate) sync(ctx context.Context) (pause time.Duration, _ error) {
	l := g.l
	l.mutex.Lock()
	declared, waits, holds := g.declared, g.line.length > 0, g.slots > 0
	l.mutex.Unlock()
	if !waits && !holds && !g.listed {
		return renewEvery, nil
	}
	limit, err := l.figures.of(ctx, declared)
	if err != nil {
		return 0, err
	}
	if quiet := time.Until(g.quietUntil); quiet > 0 && waits && limit == g.limit {
		return min(quiet, lookEvery), nil
	}
	stored, err := l.Store.LimitState(ctx, g.id)
	if err != nil {
		return 0, err
	}
	now := time.Now()
	book := readLedger(stored.Data, now)
	g.limit, g.quietUntil = limit, time.Time{}
	l.mutex.Lock()
	t := g.plan(book, now)
	l.mutex.Unlock()

	own, listed := book.Users[l.process]
	if t.changed {
		g.listed = true
		if err := g.store(ctx, stored.Seq, book); err != nil {
			return 0, err
		}
		l.latency.Store(int64(min(time.Since(now), lookEvery)))
	}
	g.listed = listed
	if listed && own.Slots == 0 {
		g.quietUntil = book.Next.Add(-lead)
	}
	if t.announce {
		l.tell(news{Room: g.id})
	}
	l.deliver(g.grant(t))
	return t.pause, nil
}

func (g *gate) store(ctx context.Context, expect uint64, book *ledger) error {
	data, err := json.Marshal(book)
	if err != nil {
		return err
	}
	return g.l.Store.PutLimitState(ctx, g.id, expect, data)
}

// plan enters the gate's next turn in the ledger.
func (g *gate) plan(book *ledger, now time.Time) (t turn) {
	process, slots, free := g.l.process, g.slots, math.MaxInt
	adopted := book.adopt(g.limit, now)
	taken, othersWait := book.others(process)
	if g.limit.Concurrency > 0 {
		free = g.limit.Concurrency - taken - slots
	}
	hasRoom := g.line.length > 0 && (free > 0 || g.line.late.Len() > 0) && book.Next.Sub(now) <= lead
	yields := g.yields(hasRoom && book.isAnothersTurn(process, slots, now), now)
	if hasRoom && !yields {
		t = g.reserve(book, free, now)
	}
	for _, r := range t.requests {
		if r.again == nil && g.limit.Concurrency > 0 {
			slots, free = slots+1, free-1
		}
	}
	waits, hadTurn := g.line.length > len(t.requests), len(t.requests) > 0
	t.changed = book.state(process, slots, waits, hadTurn, now) || hadTurn || adopted
	t.announce = t.changed && othersWait && g.limit.Concurrency > 0 && free > 0
	switch {
	case yields:
		t.pause = grace
	case waits && (free > 0 || g.line.late.Len() > 0):
		t.pause = min(book.Next.Sub(now)-lead, lookEvery)
	default:
		t.pause = lookEvery
	}
	return t
}

// yields reports whether the gate still leaves room to the process whose turn it is.
func (g *gate) yields(anothersTurn bool, now time.Time) bool {
	if anothersTurn && g.yieldedAt.IsZero() {
		g.yieldedAt = now
	}
	if !anothersTurn || now.Sub(g.yieldedAt) >= grace {
		g.yieldedAt = time.Time{}
	}
	return !g.yieldedAt.IsZero()
}

// reserve takes starts for the first requests in line, within the free slots and the horizon.
func (g *gate) reserve(book *ledger, free int, now time.Time) (t turn) {
	latency := time.Duration(g.l.latency.Load())
	for _, r := range g.line.first(maxBatch) {
		earliest := now.Add(latency)
		if r.again != nil { // it has been late once
			earliest = earliest.Add(2 * latency)
		} else {
			free--
		}
		if r.again == nil && free < 0 || book.Next.Sub(earliest) > horizon {
			break
		}
		t.requests, t.starts = append(t.requests, r), append(t.starts, book.reserve(g.limit, r.cost, earliest))
	}
	return t
}

// grant makes the permits of a turn that the ledger has.
func (g *gate) grant(t turn) (permits []*Permit) {
	g.l.mutex.Lock()
	defer g.l.mutex.Unlock()
	for i, r := range t.requests {
		if r.place == nil { // it has left meanwhile, so the ledger has a slot too many
			g.dirty = true
			continue
		}
		g.line.remove(r, true)
		if r.again != nil {
			r.again <- t.starts[i]
			continue
		}
		p := &Permit{request: r, start: t.starts[i], hasSlot: g.limit.Concurrency > 0}
		g.permits++
		if p.hasSlot {
			g.slots++
		}
		permits = append(permits, p)
	}
	return permits
}

// leave is a closing process's last change to the ledger.
func (g *gate) leave(ctx context.Context) error {
	for g.listed {
		stored, err := g.l.Store.LimitState(ctx, g.id)
		if err != nil {
			return err
		}
		now := time.Now()
		book := readLedger(stored.Data, now)
		g.l.mutex.Lock()
		book.state(g.l.process, g.slots, false, false, now)
		g.l.mutex.Unlock()
		if err := g.store(ctx, stored.Seq, book); !errors.Is(err, streams.ErrConflict) {
			g.l.tell(news{Room: g.id})
			return err
		}
	}
	return nil
}
