package foldgraph

import (
	"fmt"

	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/graph"
	"github.com/foldgraph/foldgraph/internal/govalue"
)

// Target is where an edge, a router or a goto leads: a [Name], a [Ref], or what
// their Send methods return.
type Target interface{ target() hop }

// Next is what runs next. A router returns one, and a node may have one as a
// field of its result; see [Goto]. An empty Next ends its branch.
type Next []Target

// Name is a node by name, which need not have been added yet.
type Name string

// The two ends of every graph.
const (
	Start Name = graph.Start
	End   Name = graph.End
)

// Abort is the target that undoes the run, and fails it with the code "aborted".
const Abort Name = graph.Abort

// Send is a task of its own for the node, which sees only this input.
func (n Name) Send(input any) Target { return hop{node: string(n), input: input, sends: true} }

// Ref is a Go node that takes an In. [Node] returns one, and a constant can
// stand for one where a function is declared before the graph:
//
//	const worker foldgraph.Ref[Query] = "worker"
type Ref[In any] string

// Send is a task of its own for the node, which sees only this input.
func (r Ref[In]) Send(input In) Target { return Name(r).Send(input) }

// SendEach fans out: it is a Send for each input, in order.
func (r Ref[In]) SendEach(inputs []In) Next {
	next := make(Next, len(inputs))
	for i, input := range inputs {
		next[i] = r.Send(input)
	}
	return next
}

type hop struct {
	node  string
	input any
	sends bool
}

func (n Name) target() hop    { return hop{node: string(n)} }
func (r Ref[In]) target() hop { return hop{node: string(r)} }
func (h hop) target() hop     { return h }

func (n Next) encode() (events.Targets, error) {
	targets := make(events.Targets, len(n))
	for i, target := range n {
		if target == nil {
			return nil, events.Errorf(events.BadRoute, "target %d of its Next is nil", i)
		}
		h := target.target()
		input, err := govalue.Encode(h.input)
		if err != nil {
			return nil, badValue(fmt.Sprintf("the Send to %q", h.node), err)
		}
		targets[i] = events.Target{Node: h.node, Input: events.Optional{Value: input, Present: h.sends}}
	}
	return targets, nil
}

// Overwrite is a write that replaces a field's value, and bypasses its reducer.
// Use it in place of the field's type in a node's result, an input or an update.
type Overwrite[T any] struct {
	Value T `json:"__overwrite__"`
}

// Failure is what the node that [OnError] names is sent. State is what the
// failed task saw.
type Failure[T any] struct {
	Error Error `json:"error"`
	State T     `json:"state"`
}

// Undoing is what the node that [Undo] names is sent. S is the part of the state that it
// reads, and In and Out are those of the task that it undoes.
type Undoing[S, In, Out any] struct {
	Update *Out   `json:"update"` // what the task wrote, or nil
	Input  *In    `json:"input"`  // nil unless it was a Send
	Key    string `json:"key"`    // the task's; the undo's own is "undo-" and this
	State  S      `json:"state"`  // as it is now
	Cause  Cause  `json:"cause"`
}

// Cause is why a run is undone.
type Cause struct {
	Code    string `json:"code"` // "cancelled" or "aborted"
	Message string `json:"message"`
	Actor   string `json:"actor"` // who cancelled
}
