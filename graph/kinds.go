package graph

import (
	"cmp"
	"strings"
	"time"

	"github.com/foldgraph/foldgraph/internal/leaf/word"
	"github.com/foldgraph/foldgraph/internal/script"
)

// Kind says what runs a node's task. It is the key that the graph file uses.
type Kind string

// The kinds of node.
const (
	ScriptNode   Kind = "script"
	GraphNode    Kind = "graph"
	QueueNode    Kind = "queue"
	ServiceNode  Kind = "service"
	HTTPNode     Kind = "http"
	PublishNode  Kind = "publish"
	SleepNode    Kind = "sleep"
	SignalNode   Kind = "signal"
	ApprovalNode Kind = "approval"
	LLMNode      Kind = "llm"
	MCPNode      Kind = "mcp"
	FuncNode     Kind = "func"
)

// Work says how a kind's tasks get done. Limits go by it, so a new kind cannot miss one.
type Work int

// The ways in which a task gets done. All but the last have a handler in package nodes.
const (
	Computes  Work = iota + 1 // the engine works it out
	CallsOut                  // the engine sends a request, and reads the answer
	Waits                     // the fold waits as [Node.Wait] says, which is what the timeout bounds
	Asks                      // the fold counts people's answers, as [Node.Approval] says
	RunsGo                    // the program's own function, which the engine can neither bound nor stop
	Delegates                 // a worker or a subgraph publishes the result
)

// callTimeout bounds a call to another system, where the node sets no timeout.
const callTimeout = time.Minute

// kindRow is all that the engine knows of one kind, apart from how to run it.
type kindRow struct {
	kind    Kind
	work    Work
	timeout time.Duration // of a node that sets none; 0 is no limit
	keys    []string      // the keys that it takes, of those that not every kind does

	// read fills n from the value under the kind's key, which is not empty.
	read func(s section, n *Node)
	// canonical gives that value back, in the one spelling that versions are hashes of.
	canonical func(r *reader, n *Node) any
	// detail, if not nil, follows the kind in a drawing. It leaves out URLs, which may hold secrets.
	detail func(n *Node) string
	// waiting says, for a kind that sets [Node.Wait], what its task does meanwhile.
	waiting string
}

// kinds is filled by init, since reading a subgraph leads back to it.
var kinds []kindRow

func init() {
	subject := func(n *Node) string { return n.Subject }
	waitName := func(n *Node) string { return n.Wait.Name }
	readSubject := func(s section, n *Node) { n.Subject = s.name(string(n.Kind), checkLiteralSubject) }
	exchangeKeys := []string{"request", "response", "key"}

	kinds = []kindRow{{
		kind: ScriptNode, work: Computes,
		read:      func(s section, n *Node) { n.Script = s.compileUpdate("script", script.Node, n) },
		canonical: func(r *reader, n *Node) any { return r.texts[n.Script] },
	}, {
		kind: GraphNode, work: Delegates,
		read:      section.readSubgraph,
		canonical: func(_ *reader, n *Node) any { return n.Subgraph.definition },
		detail:    waitName,
		waiting:   "waits for the subgraph",
	}, {
		kind: QueueNode, work: Delegates, keys: []string{"request", "key"},
		read: func(s section, n *Node) {
			n.Wait = Wait{Kind: "queue", Name: s.name("queue", word.CheckQueue), Remote: true}
		},
		canonical: asText(waitName),
		detail:    waitName,
		waiting:   "waits for a worker on the queue",
	}, {
		kind: ServiceNode, work: CallsOut, timeout: callTimeout, keys: exchangeKeys,
		read:      readSubject,
		canonical: asText(subject),
		detail:    subject,
	}, {
		kind: HTTPNode, work: CallsOut, timeout: callTimeout, keys: exchangeKeys,
		read:      section.readHTTP,
		canonical: (*reader).canonicalHTTP,
		detail:    func(n *Node) string { return n.HTTP.Method },
	}, {
		kind: PublishNode, work: CallsOut, timeout: callTimeout, keys: exchangeKeys,
		read:      readSubject,
		canonical: asText(subject),
		detail:    subject,
	}, {
		kind: SleepNode, work: Waits, keys: []string{"response"},
		read:      section.readSleep,
		canonical: (*reader).canonicalSleep,
		detail:    sleepDetail,
		waiting:   "sleeps",
	}, {
		kind: SignalNode, work: Waits, keys: []string{"response"},
		read: func(s section, n *Node) {
			n.Wait = Wait{Kind: "signal", Name: s.name("signal", checkName), Signal: true}
		},
		canonical: asText(waitName),
		detail:    waitName,
		waiting:   "waits for the signal",
	}, {
		kind: ApprovalNode, work: Asks, keys: []string{"response"},
		read:      section.readApproval,
		canonical: func(_ *reader, n *Node) any { return n.Approval.definition },
		detail:    approvalCaption,
	}, {
		kind: LLMNode, work: CallsOut, timeout: llmTimeout, keys: []string{"response"},
		read:      section.readLLM,
		canonical: (*reader).canonicalLLM,
		detail:    func(n *Node) string { return n.LLM.Model },
	}, {
		kind: MCPNode, work: CallsOut, timeout: callTimeout, keys: exchangeKeys,
		read:      section.readMCP,
		canonical: canonicalMCP,
		detail:    mcpDetail,
	}, {
		kind: FuncNode, work: RunsGo,
		read:      func(s section, n *Node) { n.Func = s.function() },
		canonical: asText(func(n *Node) string { return n.Func }),
	}}
}

// asText is the canonical form of a kind whose value is one text.
func asText(text func(*Node) string) func(*reader, *Node) any {
	return func(_ *reader, n *Node) any { return text(n) }
}

// Kinds lists every kind of node.
func Kinds() []Kind { return kindsWhere(func(kindRow) bool { return true }) }

func kindsWhere(matches func(kindRow) bool) []Kind {
	var found []Kind
	for _, row := range kinds {
		if matches(row) {
			found = append(found, row.kind)
		}
	}
	return found
}

// row is empty for a kind that this release lacks.
func (k Kind) row() kindRow {
	for i := range kinds {
		if kinds[i].kind == k {
			return kinds[i]
		}
	}
	return kindRow{}
}

// Work says how the kind's tasks get done.
func (k Kind) Work() Work { return k.row().work }

// Waiting says what a task of this kind does while it waits for name, such as "waits for the signal paid".
func (k Kind) Waiting(name string) string {
	return strings.TrimSpace(cmp.Or(k.row().waiting, "waits") + " " + name)
}

// RunTimeout bounds one attempt in the process that runs it. It is 0 for no limit.
func (n *Node) RunTimeout() time.Duration {
	row := n.Kind.row()
	if row.work == Waits {
		return 0
	}
	return cmp.Or(n.Timeout, row.timeout)
}

// Caption says what runs the node, such as "queue orders" or "script".
func (n *Node) Caption() string {
	detail := n.Kind.row().detail
	if detail == nil || n.Guards != nil && n.Approval == nil {
		return string(n.Kind)
	}
	return string(n.Kind) + " " + detail(n)
}
