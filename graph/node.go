package graph

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/foldgraph/foldgraph/internal/script"
)

const (
	defaultBackoff    = time.Second
	defaultMaxBackoff = time.Hour
)

var (
	// commonKeys are those that a node of any kind takes.
	commonKeys = []string{
		"reads", "writes", "goto", "defer", "retry", "timeout", "concurrency", "on_error", "undo", "limit", "tool",
	}
	retryKeys   = []string{"attempts", "backoff", "max_backoff"}
	onErrorKeys = []string{"to", "when"}
	funcKeys    = []string{"func"}
)

// nodeKeys lists every key that some node may have.
func nodeKeys() []string {
	keys := append(stringsOf(Kinds()), commonKeys...)
	for _, row := range kinds {
		for _, key := range row.keys {
			if !slices.Contains(keys, key) {
				keys = append(keys, key)
			}
		}
	}
	return keys
}

func (s section) readNodes() {
	s.require("nodes", "a graph needs at least one node")
	entries := s.entries("nodes", "{greet: {script: ...}}")
	for _, e := range entries {
		s.graph.Nodes[e.key] = &Node{Name: e.key}
		s.nodeNames = append(s.nodeNames, e.key)
	}
	keys := nodeKeys()
	for _, e := range entries {
		if node, ok := s.enter(e, label("node", e.key), "nodes/"+e.key, keys); ok {
			s.nodes[e.key] = node
			node.readNode(s.graph.Nodes[e.key])
		}
	}
	s.linkUndos()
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
	if targets := s.set("goto", s.target(End)); len(targets) > 0 {
		n.Goto = targets
	}
	n.Defer = s.flag("defer")
	n.Concurrency = s.count("concurrency", 0)
	n.Timeout = s.duration("timeout", -1)
	if n.Timeout == 0 {
		s.lint(s.valueAt("timeout"), "timeout: must be more than 0; leave it out for no limit")
	}
	n.Timeout = max(n.Timeout, 0)
	n.OnError = s.readHandler()
	s.readUndo(n)
	s.readTool(n)
	n.Kind = s.findKind()
	s.readRetry(n)
	if n.Kind == "" {
		return
	}
	s.readKind(n)
	s.readLimitUse(n)
	if s.takes(n, "request") {
		n.Request = s.compile("request", script.Request)
	}
	if s.takes(n, "response") {
		n.Response = s.compileUpdate("response", script.Response, n)
	}
	if s.body.has("key") && s.takes(n, "key") { // unlike the other two, a null here is not the script None
		n.Key = s.compile("key", script.Request)
	}
}

// canonicalNode writes back all that readNode has read. A stored graph has nothing else.
func (r *reader) canonicalNode(n *Node) object {
	o := object{string(n.Kind): n.Kind.row().canonical(r, n)}
	if n.Reads != nil {
		o["reads"] = valuesOf(n.Reads)
	}
	if n.Writes != nil {
		o["writes"] = valuesOf(n.Writes)
	}
	putList(o, "goto", valuesOf(n.Goto))
	put(o, "defer", n.Defer, false)
	put(o, "undo", n.Undo, "")
	put(o, "timeout", n.Timeout.String(), "0s")
	put(o, "concurrency", int64(n.Concurrency), 0)
	if n.Limit != nil {
		o["limit"] = r.canonicalLimitUse(n.Limit)
	}
	if n.Tool != nil {
		o["tool"] = canonicalTool(n.Tool)
	}
	retry := object{}
	put(retry, "attempts", int64(n.Attempts), int64(n.Kind.defaultAttempts()))
	put(retry, "backoff", n.Backoff.String(), defaultBackoff.String())
	put(retry, "max_backoff", n.MaxBackoff.String(), impliedMaxBackoff(n.Backoff).String())
	if len(retry) > 0 {
		o["retry"] = retry
	}
	if h := n.OnError; h != nil {
		handler := object{"to": h.To}
		r.putCallable(handler, "when", h.script, h.funcName)
		o["on_error"] = handler
	}
	r.putScripts(o, map[string]*Script{"request": n.Request, "response": n.Response, "key": n.Key})
	return o
}

func (s section) readRetry(n *Node) {
	retry, _ := s.option("retry", retryKeys)
	n.Attempts = retry.count("attempts", n.Kind.defaultAttempts())
	n.MaxBackoff = retry.duration("max_backoff", -1)
	n.Backoff = retry.duration("backoff", defaultBackoff)
	switch {
	case n.MaxBackoff < 0:
		n.MaxBackoff = impliedMaxBackoff(n.Backoff)
	case n.MaxBackoff < n.Backoff && retry.body.has("backoff"):
		retry.lint(retry.valueAt("max_backoff"), "max_backoff: must be at least backoff, which is %v", n.Backoff)
	}
}

// defaultAttempts is more than one only for a model, which fails often, and which it is harmless to ask again.
func (k Kind) defaultAttempts() int {
	if k == LLMNode {
		return llmAttempts
	}
	return 1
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
		case kind.Work() == 0:
		case found != "":
			s.fault(e.at, "it has both %s and %s, but a node is of one kind; split it in two", found, kind)
		default:
			found = kind
		}
	}
	if found == "" && !s.misspelt(stringsOf(fileKinds())...) {
		s.fault(s.at, "nothing says what it does; give it one of %s", oneOf(fileKinds()))
	}
	return found
}

// fileKinds are those that a graph file may use.
func fileKinds() []Kind { return kindsWhere(func(row kindRow) bool { return row.work != RunsGo }) }

func (s section) readKind(n *Node) {
	key := string(n.Kind)
	it := s.body.get(key)
	isNone := n.Kind == ScriptNode && it.text != "" // YAML's null, spelt out, is the script None
	if it.absent() && !isNone {
		s.fault(s.body.entry(key).at, "%q is empty; give it a value", key)
		return
	}
	n.Kind.row().read(s, n)
}

// takes reports whether the node has a key that only some kinds take. It is a fault if its kind is not one.
func (s section) takes(n *Node, key string) bool {
	e := s.body.entry(key)
	if e.value == nil {
		return false
	}
	takers := kindsWhere(func(row kindRow) bool { return slices.Contains(row.keys, key) })
	switch {
	case slices.Contains(takers, n.Kind):
		return true
	case n.Kind == QueueNode && key == "response":
		s.lint(e.at, "a queue node has no %q, since its worker publishes the update itself; shape the update there",
			key)
	default:
		s.lint(e.at, "a %s node has no %q; it belongs to a %s node", n.Kind, key, oneOf(takers))
	}
	return false
}

func (s section) readHandler() *Handler {
	it := s.body.get("on_error")
	if it.absent() {
		return nil
	}
	h := &Handler{}
	if it.shape != objectShape {
		h.To, _ = s.target("")(it, "on_error")
		return h
	}
	handler, _ := s.option("on_error", onErrorKeys)
	if handler.require("to", "name the node that handles the error") {
		h.To, _ = handler.target("")(it.get("to"), "to")
	}
	if name, isFunc := handler.functionAt("when"); isFunc {
		h.funcName = name
		h.When = bind(handler, name, "condition", s.functions().Conditions)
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
