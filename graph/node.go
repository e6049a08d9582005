package graph

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/foldgraph/foldgraph/internal/leaf/word"
	"github.com/foldgraph/foldgraph/internal/script"
)

const (
	defaultBackoff    = time.Second
	defaultMaxBackoff = time.Hour
)

var (
	kinds       = []Kind{ScriptNode, GraphNode, QueueNode, ServiceNode, HTTPNode, PublishNode, SleepNode, SignalNode, FuncNode}
	retryKeys   = []string{"attempts", "backoff", "max_backoff"}
	onErrorKeys = []string{"to", "when"}
	funcKeys    = []string{"func"}
	nodeKeys    = append(stringsOf(kinds), "reads", "writes", "goto", "defer", "retry", "timeout",
		"concurrency", "on_error", "request", "response", "key")
)

// takenBy lists the kinds of node that run each of these scripts.
var takenBy = map[string][]Kind{
	"request":  {QueueNode, ServiceNode, HTTPNode, PublishNode},
	"key":      {QueueNode, ServiceNode, HTTPNode, PublishNode},
	"response": {ServiceNode, HTTPNode, PublishNode, SignalNode},
}

func (s section) readNodes() {
	s.require("nodes", "a graph needs at least one node")
	entries := s.entries("nodes", "{greet: {script: ...}}")
	for _, e := range entries {
		s.graph.Nodes[e.key] = &Node{Name: e.key}
		s.nodeNames = append(s.nodeNames, e.key)
	}
	for _, e := range entries {
		if node, ok := s.enter(e, label("node", e.key), "nodes/"+e.key, nodeKeys); ok {
			s.nodes[e.key] = node
			node.readNode(s.graph.Nodes[e.key])
		}
	}
	for _, name := range s.set("interrupt_before", s.nodeName("")) {
		s.graph.Nodes[name].InterruptBefore = true
	}
	for _, name := range s.set("interrupt_after", s.nodeName("")) {
		s.graph.Nodes[name].InterruptAfter = true
	}
}

func (s section) readNode(n *Node) {
	if end := endName(n.Name); end == Start || end == End {
		s.fault(s.at, "the name is reserved for the %s of the graph; choose another", end)
	} else if err := checkName(n.Name); err != nil {
		s.lint(s.at, "its name %v", err)
	}
	n.Reads = s.set("reads", s.fieldName)
	n.Writes = s.set("writes", s.fieldName)
	if targets := s.set("goto", s.nodeName(End)); len(targets) > 0 {
		n.Goto = targets
	}
	n.Defer = s.flag("defer")
	n.Concurrency = s.count("concurrency", 0)
	if n.Timeout = s.duration("timeout", -1); n.Timeout == 0 {
		s.lint(s.valueAt("timeout"), "timeout: must be more than 0; leave it out for no limit")
	}
	n.Timeout = max(n.Timeout, 0)
	s.readRetry(n)
	n.OnError = s.readHandler()
	if n.Kind = s.findKind(); n.Kind != "" {
		s.readKind(n)
		s.readMeshScripts(n)
	}
}

func (s section) readRetry(n *Node) {
	retry, _ := s.option("retry", retryKeys)
	n.Attempts = retry.count("attempts", 1)
	n.MaxBackoff = retry.duration("max_backoff", -1)
	n.Backoff = retry.duration("backoff", defaultBackoff)
	switch {
	case n.MaxBackoff < 0:
		n.MaxBackoff = impliedMaxBackoff(n.Backoff)
	case n.MaxBackoff < n.Backoff && retry.body.has("backoff"):
		retry.lint(retry.valueAt("max_backoff"), "max_backoff: must be at least backoff, which is %v", n.Backoff)
	}
}

// impliedMaxBackoff is the ceiling of a node that sets none. It never shortens the first wait.
func impliedMaxBackoff(backoff time.Duration) time.Duration { return max(defaultMaxBackoff, backoff) }

func (s section) findKind() (found Kind) {
	var entries []entry
	if s.body != nil {
		entries = s.body.entries
	}
	for _, e := range entries {
		switch kind := Kind(e.key); {
		case !slices.Contains(kinds, kind):
		case found != "":
			s.fault(e.at, "it has both %s and %s, but a node is of one kind; split it in two", found, kind)
		default:
			found = kind
		}
	}
	if fileKinds := kinds[:len(kinds)-1]; found == "" && !s.misspelt(stringsOf(fileKinds)...) {
		s.fault(s.at, "nothing says what it does; give it one of %s", oneOf(fileKinds))
	}
	return found
}

func (s section) readKind(n *Node) {
	key := string(n.Kind)
	if it := s.body.get(key); it.absent() && (n.Kind != ScriptNode || it.text == "") {
		s.fault(s.body.entry(key).at, "%q is empty; give it a value", key)
		return
	}
	switch n.Kind {
	case ScriptNode:
		n.Script = s.compileUpdate(key, script.Node, n)
	case FuncNode:
		n.Func = s.function()
	case GraphNode:
		s.readSubgraph(n)
	case QueueNode:
		n.Wait = Wait{Kind: key, Name: s.name(key, word.CheckQueue), Remote: true}
	case ServiceNode, PublishNode:
		n.Subject = s.name(key, checkLiteralSubject)
	case HTTPNode:
		n.HTTP = s.readHTTP()
	case SleepNode:
		n.Wait = Wait{Kind: key, Delay: s.duration(key, 0)}
	case SignalNode:
		n.Wait = Wait{Kind: key, Name: s.name(key, checkName), Signal: true}
	}
}

func (s section) readMeshScripts(n *Node) {
	takes := func(key string) bool {
		e := s.body.entry(key)
		switch {
		case e.value == nil:
			return false
		case slices.Contains(takenBy[key], n.Kind):
			return true
		case n.Kind == QueueNode:
			s.lint(e.at, "a queue node has no %q, since its worker publishes the update itself; shape the update there", key)
		default:
			s.lint(e.at, "a %s node has no %q; it belongs to a %s node", n.Kind, key, oneOf(takenBy[key]))
		}
		return false
	}
	if takes("request") {
		n.Request = s.compile("request", script.Request)
	}
	if takes("response") {
		n.Response = s.compileUpdate("response", script.Response, n)
	}
	if s.body.has("key") && takes("key") {
		n.Key = s.compile("key", script.Request)
	}
}

func (s section) readHandler() *Handler {
	it := s.body.get("on_error")
	if it.absent() {
		return nil
	}
	h := &Handler{}
	if it.shape != objectShape {
		h.To, _ = s.nodeName("")(it, "on_error")
		return h
	}
	handler, _ := s.option("on_error", onErrorKeys)
	if handler.require("to", "name the node that handles the error") {
		h.To, _ = handler.nodeName("")(it.get("to"), "to")
	}
	if name, isFunc := handler.functionAt("when"); isFunc {
		h.funcName = name
		h.When = bind(handler, name, "condition", func(c *Code) map[string]func(map[string]any) (bool, error) { return c.Conditions })
		if h.When == nil {
			h.When = missingCondition(name)
		}
	} else if it.has("when") {
		handler.compileCondition(h)
	}
	return h
}

// functionAt reads {func: NAME} where a script might also stand.
func (s section) functionAt(key string) (name string, isFunc bool) {
	if !s.body.get(key).has("func") {
		return "", false
	}
	inner, _ := s.option(key, funcKeys)
	return inner.function(), true
}

var errNoCode = errors.New("this process lacks its Go code")

func missingCondition(name string) func(map[string]any) (bool, error) {
	return func(map[string]any) (bool, error) { return false, fmt.Errorf("the condition %q: %w", name, errNoCode) }
}
