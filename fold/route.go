package fold

import (
	"errors"
	"slices"
	"sync"

	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/graph"
	"github.com/foldgraph/foldgraph/internal/leaf/phrase"
)

// route finds where a finished contribution leads: its goto, then its node's
// routers in file order.
func (s *state) route(c *Contribution) *events.Error {
	c.targets, c.sent = nil, events.Size{}
	if c.Undoes != nil {
		return nil
	}
	if c.Call != nil || c.Write != nil && c.Write.Calls != nil {
		return s.routeCall(c)
	}
	if c.Write != nil {
		targets := c.Write.Goto
		if s.format1 {
			targets = format1Targets(targets)
		}
		if failure := c.lead(s.graph, targets, s.graph.Nodes[c.Node].Goto, "goto"); failure != nil {
			return failure
		}
	}
	for _, router := range s.routers[c.Node] {
		if s.format1 {
			router = router.InFormat1()
		}
		if router.Route == nil {
			return events.Errorf(events.NodeError, "the router after %s is a Go function, which this process lacks",
				c.Node)
		}
		view := &ownView{state: s, by: c}
		targets, err := router.Route(view)
		if view.failure != nil {
			return view.failure
		}
		if err != nil {
			code := events.NodeError
			if coded, ok := errors.AsType[*events.Error](err); ok && coded.Code != "" {
				code = coded.Code
			}
			return events.Errorf(code, "the router after %s failed: %v", c.Node, err)
		}
		if failure := c.lead(s.graph, targets, router.To, "to"); failure != nil {
			return failure
		}
	}
	return nil
}

// lead adds targets that must be among those declared under key.
func (c *Contribution) lead(g *graph.Graph, targets events.Targets, declared []string, key string) *events.Error {
	if len(c.targets)+len(targets) > 2*events.MaxTasks {
		return tooManyTasks(len(c.targets) + len(targets))
	}
	c.targets = slices.Grow(c.targets, len(targets))
	for _, target := range targets {
		if sendsTooMuch(c.sent) {
			break // those that it has are enough for the refusal
		}
		ends := isEnd(target)
		switch {
		case ends && !target.IsSend():
			continue
		case ends:
			return events.Errorf(events.BadRoute, "%s sends to END, which is not a node; return END itself", c.Node)
		case g.Aborts(target.Node) && target.IsSend():
			return events.Errorf(events.BadRoute, "%s sends to ABORT, which is not a node; return ABORT itself", c.Node)
		case !slices.Contains(declared, target.Node):
			return events.Errorf(events.BadRoute, "%s leads to %q, which is not in its %s list (%s)%s",
				c.Node, target.Node, key, listOf(declared), phrase.Suggest(target.Node, declared))
		}
		if err := events.CheckValue(target.Input.Value); err != nil {
			return events.Errorf(events.BadValue, "%s sends a bad input to %q: %v", c.Node, target.Node, err)
		}
		size := events.Measure(target.Input.Value)
		if size.JSON > events.MaxValueBytes {
			return events.Errorf(events.TooLarge, "%s sends %d bytes to %q, and the limit for one input is %d MiB",
				c.Node, size.JSON, target.Node, events.MaxValueBytes>>20)
		}
		c.targets = append(c.targets, events.Target{Node: target.Node, Input: target.Input})
		if target.IsSend() {
			c.sent = c.sent.Plus(size)
		}
	}
	return nil
}

// ownView is what a router sees: the state with one contribution applied. It
// folds only the fields that are read, and keeps them for the barrier.
type ownView struct {
	*state
	by *Contribution

	mutex   sync.Mutex
	failure *events.Error
}

func (v *ownView) writesTo(name string) (writes []fieldWrite) {
	for _, update := range v.by.Updates {
		if write, written := update[name]; written {
			writes = append(writes, fieldWrite{v.by, write})
		}
	}
	return writes
}

func (v *ownView) Names() []string {
	names := make([]string, 0, len(v.names))
	for at, name := range v.names {
		if v.contents[at] != nil || v.writesTo(name) != nil {
			names = append(names, name)
		}
	}
	return names
}

func (v *ownView) Get(name string) (any, bool) {
	writes := v.writesTo(name)
	if writes == nil {
		return v.state.Get(name)
	}
	v.mutex.Lock()
	defer v.mutex.Unlock()
	changed, failure := v.foldField(name, writes, nil)
	if failure != nil {
		v.failure = failure
		return v.state.Get(name)
	}
	if v.by.tried == nil {
		v.by.tried = map[string]*fieldChange{}
	}
	v.by.tried[name] = changed
	return changed.content.value(), true
}

// forgetTried drops what the routers have folded, if the superstep is wide. Each
// of its tasks could otherwise hold a copy of a long list until the barrier.
func (c *Contribution) forgetTried(tasks int) {
	const wide = 16
	if tasks > wide {
		c.tried = nil
	}
}
