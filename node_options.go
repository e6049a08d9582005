package foldgraph

import (
	"maps"
	"time"

	"github.com/foldgraph/foldgraph/internal/govalue"
)

// NodeOption is a setting of one node.
type NodeOption func(*node)

func setting(key string, value any) NodeOption { return func(n *node) { n.definition[key] = value } }

// Retry gives a task this many attempts in all, for each run or resume. The wait
// between them starts at backoff and doubles, up to [MaxBackoff]. See [Permanent].
func Retry(attempts int, backoff time.Duration) NodeOption {
	return retrySetting(map[string]any{"attempts": attempts, "backoff": backoff.String()})
}

// MaxBackoff is the longest wait between the attempts of [Retry]. By default that is an hour.
func MaxBackoff(d time.Duration) NodeOption {
	return retrySetting(map[string]any{"max_backoff": d.String()})
}

func retrySetting(keys map[string]any) NodeOption {
	return func(n *node) {
		retry := map[string]any{}
		earlier, _ := n.definition["retry"].(map[string]any)
		maps.Copy(retry, earlier)
		maps.Copy(retry, keys)
		n.definition["retry"] = retry
	}
}

// Timeout bounds one attempt.
func Timeout(d time.Duration) NodeOption { return setting("timeout", d.String()) }

// Concurrency bounds the tasks of this node that are in flight in one thread.
func Concurrency(tasks int) NodeOption { return setting("concurrency", tasks) }

// Defer makes the node wait, once triggered, until no other task is scheduled.
func Defer() NodeOption { return setting("defer", true) }

// Reads lists the only fields that the node is given. A Go node that takes a
// struct does not need it.
func Reads(fields ...string) NodeOption { return setting("reads", append([]string{}, fields...)) }

// Writes lists the only fields that the node may write. A Go node that returns a
// struct does not need it.
func Writes(fields ...string) NodeOption { return setting("writes", append([]string{}, fields...)) }

// Goto lists the nodes that this one may name in a [Next], which it returns alone
// or as a field of its result. They run as well as those that its edges lead to.
func Goto(to ...Target) NodeOption {
	return func(n *node) { n.definition["goto"] = n.draft.names(n.String(), to...) }
}

// OnError sends a [Failure] to another node when a task has failed for good, and
// the run goes on. If when is not nil, it picks the failures that this applies to.
func OnError(to Target, when func(Error) bool) NodeOption {
	return func(n *node) {
		handler := map[string]any{}
		for _, name := range n.draft.names(n.String(), to) {
			handler["to"] = name
		}
		n.definition["on_error"], n.when = handler, nil
		if when == nil {
			return
		}
		handler["when"] = map[string]any{"func": n.name}
		n.when = func(value map[string]any) (_ bool, err error) {
			defer contain(&err)
			failure, err := govalue.Decode[Error](value)
			return err == nil && when(failure), err
		}
	}
}

// Undo names the node that undoes this one's tasks, if the run is cancelled or reaches [Abort].
// That node is sent an [Undoing], and must accept that the task had no effect.
func Undo(by Target) NodeOption {
	return func(n *node) {
		for _, name := range n.draft.names(n.String(), by) {
			n.definition["undo"] = name
		}
	}
}

// InterruptBefore is a breakpoint: the run stops at the checkpoint that schedules the node.
func InterruptBefore() NodeOption {
	return func(n *node) { n.stops = append(n.stops, "interrupt_before") }
}

// InterruptAfter is a breakpoint: the run stops at the checkpoint that follows the node.
func InterruptAfter() NodeOption {
	return func(n *node) { n.stops = append(n.stops, "interrupt_after") }
}

// Request is a script that makes what a queue, service, HTTP or publish node
// sends. By default that is the task's state.
func Request(script string) NodeOption { return setting("request", script) }

// Response is a script that makes a service, HTTP, publish, sleep, signal or LLM node's
// update from reply. By default the reply is the update.
func Response(script string) NodeOption { return setting("response", script) }

// IdempotencyKey is a script that makes the key that a queue, service, HTTP or
// publish node sends. By default that is the task's ID.
func IdempotencyKey(script string) NodeOption { return setting("key", script) }
