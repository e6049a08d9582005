// Package limiter keeps the limits that all threads, graphs and processes of a store share.
//
// Each limit has one message in the store, its [ledger], which processes change by compare-and-set.
// It says when the next attempt may start, and how many slots each process holds. Who waits is
// known only in the process, where a [gate] lets threads take turns. A waiting task has no goroutine.
package limiter

import (
	"container/list"
	"context"
	"sync"
	"sync/atomic"
	"time"

	"go.uber.org/zap"
	"golang.org/x/sync/errgroup"

	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/graph"
	"github.com/foldgraph/foldgraph/streams"
)

const (
	parallelSyncs = 64
	// leaveWithin bounds how long a process that closes tries to give its slots back.
	leaveWithin = 2 * time.Second
)

// Config is what a limiter is made of. All of it is needed.
type Config struct {
	Store      *streams.Store
	Definition func(version string) (*graph.Graph, error)
	// Grant hands a thread its permits, each of which must be released. It must not block.
	Grant  func(thread events.Key, permits []*Permit)
	Logger *zap.Logger
}

// Request asks to start one attempt.
type Request struct {
	Thread events.Key
	Ticket string
	// Limit has the figures of the task's own graph, which count if no deployed graph has the name.
	Limit graph.Limit
	Key   string
	Cost  float64
}

// Limiter is one process's part in the limits. It is safe for concurrent use.
type Limiter struct {
	Config
	process string
	figures figures
	latency atomic.Int64 // of the last change to a ledger, as a duration

	ctx     context.Context
	cancel  context.CancelFunc
	syncs   chan struct{} // one token for each gate that is talking to the store
	working sync.WaitGroup

	listen     sync.Once
	stopListen func()

	mutex sync.Mutex // also of every gate, request and permit
	gates map[events.Key]*gate
	// asked holds the requests, by thread and ticket, until their permits are used or released.
	asked map[events.Key]map[string]*request
}

// request is a place in a gate's line.
type request struct {
	thread events.Key
	ticket string
	cost   float64
	gate   *gate
	place  *list.Element // nil once it has left the line
	// again is set for a permit that has its slot, and needs another time to start.
	again chan startTime
}

// New returns a limiter, which does nothing until it is asked.
func New(cfg Config) *Limiter {
	l := &Limiter{
		Config: cfg, process: events.NewID(), syncs: make(chan struct{}, parallelSyncs),
		figures: figures{store: cfg.Store, definition: cfg.Definition},
		gates:   map[events.Key]*gate{}, asked: map[events.Key]map[string]*request{},
	}
	l.ctx, l.cancel = context.WithCancel(context.Background())
	return l
}

// HasAsked reports whether a ticket is in line, or its permit is on the way.
func (l *Limiter) HasAsked(thread events.Key, ticket string) bool {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	return l.asked[thread][ticket] != nil
}

// Ask puts an attempt in line, unless it is there. Its permit comes through [Config.Grant].
func (l *Limiter) Ask(r Request) {
	id := events.KeyOf(r.Limit.Name + "\x00" + r.Key)
	l.mutex.Lock()
	defer l.mutex.Unlock()
	if l.asked[r.Thread][r.Ticket] != nil {
		return
	}
	if l.gates[id] == nil {
		l.gates[id] = newGate(l, id)
	}
	if l.asked[r.Thread] == nil {
		l.asked[r.Thread] = map[string]*request{}
	}
	g := l.gates[id]
	waiting := &request{thread: r.Thread, ticket: r.Ticket, cost: r.Cost, gate: g}
	g.declared, l.asked[r.Thread][r.Ticket] = r.Limit, waiting
	g.line.add(waiting)
	if g.line.length == 1 {
		g.wake()
	}
}

// Retain takes those of a thread's requests out of their lines that wanted does not accept.
func (l *Limiter) Retain(thread events.Key, wanted func(ticket string) bool) {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	for ticket, r := range l.asked[thread] {
		if r.place != nil && !wanted(ticket) {
			r.gate.withdraw(r)
			l.forget(r)
		}
	}
}

func (l *Limiter) forget(r *request) {
	if l.asked[r.thread][r.ticket] != r {
		return
	}
	delete(l.asked[r.thread], r.ticket)
	if len(l.asked[r.thread]) == 0 {
		delete(l.asked, r.thread)
	}
}

// Waiting counts the tasks that are in line in this process, by the name of their limit.
func (l *Limiter) Waiting() map[string]int {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	counts := map[string]int{}
	for _, g := range l.gates {
		counts[g.declared.Name] += g.line.length
	}
	return counts
}

func (l *Limiter) deliver(permits []*Permit) {
	byThread := map[events.Key][]*Permit{}
	for _, p := range permits {
		byThread[p.request.thread] = append(byThread[p.request.thread], p)
	}
	for thread, its := range byThread {
		l.Grant(thread, its)
	}
}

// Close grants no more, and tells the store of the slots that have been released.
func (l *Limiter) Close() {
	l.mutex.Lock()
	l.cancel()
	l.mutex.Unlock()
	l.working.Wait()

	ctx, cancel := context.WithTimeout(context.Background(), leaveWithin)
	defer cancel()
	var leaving errgroup.Group
	leaving.SetLimit(parallelSyncs)
	l.mutex.Lock()
	gates, stopListen := l.gates, l.stopListen
	l.gates, l.stopListen = map[events.Key]*gate{}, nil
	l.mutex.Unlock()
	if stopListen != nil {
		stopListen()
	}
	for _, g := range gates {
		g.timer.Stop()
		leaving.Go(func() error { return g.leave(ctx) })
	}
	_ = leaving.Wait() // what is not given back runs out with its lease
}
