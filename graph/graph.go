// Package graph holds graph definitions: it parses, validates, hashes and draws
// them. A [Graph] is never modified once it has been made.
//
// # Stability
//
// Only the names that api.txt lists are stable: [Decode], [Faults], and [Graph] as an opaque type.
// The rest are exported for the engine's other packages, and change without notice.
package graph

import (
	"time"

	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/internal/script"
)

// The two ends of every graph.
const (
	Start = "START"
	End   = "END"
)

// Graph is a validated definition, with its scripts compiled.
type Graph struct {
	Name        string
	Description string
	Version     string // the hash of its content
	Fields      map[string]*Field
	Nodes       map[string]*Node
	Edges       []*Edge // in file order
	MaxSteps    int
	Limits      map[string]Limit
	Triggers    []*Trigger // in file order
	Warnings    Faults     // what is valid, but probably not meant

	codeVersion string // what a graph made in Go declares for its functions
	definition  any    // canonical, as a JSON value
	canonical   []byte // the same, encoded
	sources     *sourceMap
	height      int // levels of subgraphs below it
	hasUndo     bool
	mayAbort    bool
}

// Type is what a field may hold: any, or a name that [events.Kind] gives.
type Type string

// Reducer says how a write changes a field.
type Reducer string

// The reducers.
const (
	NoReducer Reducer = ""
	Last      Reducer = "last"
	Append    Reducer = "append"
	Union     Reducer = "union"
	Sum       Reducer = "sum"
	Max       Reducer = "max"
	Min       Reducer = "min"
	Merge     Reducer = "merge"
	Messages  Reducer = "messages"
	Scripted  Reducer = "script"
	GoReducer Reducer = "func"
)

// Field is one field of the state.
type Field struct {
	Name    string
	Type    Type
	Reducer Reducer
	// Start is its default, or else what its reducer starts as.
	Start events.Optional
	// Reduce is its script or Go reducer. It is nil for a Go reducer whose code
	// this process lacks.
	Reduce func(old, next any) (any, error)
	// ReduceAll, if it is not nil, does the same for several writes at once.
	ReduceAll func(old any, writes []any) (any, error)

	script      *Script
	funcName    string // of a Go reducer
	description string
}

// Node is one node. The fold sees no kinds, only the traits of [Wait].
type Node struct {
	Name            string
	Kind            Kind
	Reads           []string // nil: every field
	Writes          []string // nil: any field
	Goto            []string
	Defer           bool
	InterruptBefore bool
	InterruptAfter  bool
	Attempts        int // at least 1
	Backoff         time.Duration
	MaxBackoff      time.Duration
	Timeout         time.Duration
	Concurrency     int       // 0: no limit
	Limit           *LimitUse // across threads; may be nil
	OnError         *Handler
	Undo            string // the node that undoes its tasks
	Wait            Wait
	Subgraph        *Graph
	Approval        *Approval
	Race            *Race    // that its tasks take part in, or nil
	Calls           []string // the nodes that its write may call, sorted
	Tool            *Tool    // set if a model may call it
	Guards          *Node    // set on a gate: the node that it stands in for

	// The rest belongs to one kind or a few; the fold reads none of it. Wait has
	// the name of a queue or a signal, and the length of a sleep.

	Script   *Script // ScriptNode
	Func     string  // FuncNode: the name of the Go function
	Subject  string  // ServiceNode and PublishNode
	HTTP     *HTTP   // HTTPNode
	LLM      *LLM    // LLMNode
	MCP      *MCP    // MCPNode
	Request  *Script // makes the body; nil: the task's state
	Response *Script // makes the update from reply; nil: the reply is the update
	Key      *Script // makes the idempotency key; nil: the task's ID
}

// Script is a compiled script, which package nodes can run.
type Script script.Script

func (s *Script) code() *script.Script { return (*script.Script)(s) }

// HTTP is the endpoint that an HTTP node calls. URL and Headers are as written:
// ${NAME} and {name} are filled in at call time.
type HTTP struct {
	URL     string
	Method  string // upper case; POST by default
	Headers map[string]string
	Params  *Script // fills {name} in the URL; may be nil
	Accept  []int   // good statuses besides 2xx
}

// Wait is what a node's task waits for outside the process that runs the thread.
type Wait struct {
	Kind   string        // as an operator sees it; empty if the task runs at once
	Name   string        // of the queue, signal or subgraph
	Delay  time.Duration // the task starts this long after it is scheduled
	Until  *Script       // or at the time that this returns
	Signal bool          // the task starts when the signal Name has come
	Remote bool          // its result is published from elsewhere
}

// Handler is a node's on_error.
type Handler struct {
	To   string
	When func(failure map[string]any) (bool, error) // nil: always

	script   *Script
	funcName string // of When, if it is a Go function
}

// Edge is a plain edge, a join (several From or a Quorum, and one To) or a router (Routed).
// From and To are sorted, as are a node's Reads, Writes and Goto.
type Edge struct {
	From   []string
	To     []string
	Taken  bool // a join on the branches taken
	Quorum int  // how many tasks of its sources a race waits for; 0 for any other edge
	Routed bool
	// Route is the router. It is nil for a Go router whose code this process lacks.
	Route func(state events.State) (events.Targets, error)

	script   *Script
	funcName string // of a Go router
}

// Trigger acts on a thread for each message of a stream or tick of a schedule.
type Trigger struct {
	Name string

	// The source is a stream, or else a schedule.

	Stream     string
	Subject    string // empty: the whole stream
	DeliverAll bool   // a first deploy starts at the stream's first message
	Cron       string
	Timezone   string // UTC by default
	// Next gives the schedule's first tick after a time. It is nil for a stream.
	Next func(after time.Time) time.Time

	// Scripts over message. Each may be nil, but a signal or a cancel has Thread.

	Thread  *Script
	Input   *Script
	Context *Script
	Value   *Script // of the signal

	// It starts a run, unless it signals or cancels.

	SkipIfExists bool
	Signal       string
	Cancel       bool
}
