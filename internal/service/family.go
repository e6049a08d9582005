package service

import (
	"cmp"
	"sync"

	"golang.org/x/sync/semaphore"

	"github.com/foldgraph/foldgraph/nodes"
)

// Limits are what a thread and its descendants share in one process. Zero is the default.
type Limits struct {
	// Tasks bounds the local tasks of a thread, and at each depth below it, the open tasks of the
	// subgraphs that run local ones.
	Tasks int
	// Backlog bounds the tasks that wait in one queue for a worker.
	Backlog int
}

const (
	defaultTasks   = 10_000
	defaultBacklog = 200
	// logSlots is how many subgraphs at one depth use the log at once. Another thread's
	// request to the store waits behind no more than these.
	logSlots = 128
)

func (l Limits) orDefaults() Limits {
	return Limits{Tasks: cmp.Or(l.Tasks, defaultTasks), Backlog: cmp.Or(l.Backlog, defaultBacklog)}
}

// family is a thread and its descendants, while any of them has an actor in this process.
type family struct {
	root      string
	members   int
	levels    map[int]*level // by depth, from 1
	semaphore nodes.Semaphore
}

// level is the limits of a family's subgraphs at one depth. A subgraph only ever waits for
// deeper ones, so with limits for each depth, those that wait cannot shut out those that they wait for.
type level struct {
	tasks    *semaphore.Weighted
	logSlots chan struct{}
	// newcomers bounds how many of those that wait for a log slot have not had one. So
	// subgraphs that have started go on, and do not wait until thousands more have started.
	newcomers chan struct{}
	results   resultSize
}

type families struct {
	mutex  sync.Mutex
	byRoot map[string]*family
}

// join adds a member. The level is nil for the root, whose depth is 0.
func (all *families) join(root string, depth int, limits Limits) (*family, *level) {
	all.mutex.Lock()
	defer all.mutex.Unlock()
	f := all.byRoot[root]
	if f == nil {
		f = &family{root: root, levels: map[int]*level{}}
		all.byRoot[root] = f
	}
	if depth > 0 && f.levels[depth] == nil {
		f.levels[depth] = &level{
			tasks:     semaphore.NewWeighted(int64(limits.Tasks)),
			logSlots:  make(chan struct{}, logSlots),
			newcomers: make(chan struct{}, logSlots),
		}
	}
	f.members++
	return f, f.levels[depth]
}

func (all *families) leave(f *family) {
	all.mutex.Lock()
	defer all.mutex.Unlock()
	f.members--
	if f.members == 0 {
		delete(all.byRoot, f.root)
	}
}
