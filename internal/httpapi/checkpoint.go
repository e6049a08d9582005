package httpapi

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"

	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/fold"
)

// latest stands for the step of a thread's last checkpoint.
const latest = -1

// scope is a thread as LangGraph names it: the outermost thread, and a namespace
// that leads to one of its subgraphs.
type scope struct{ root, namespace string }

func (s scope) child(node, task string) scope {
	return scope{s.root, strings.TrimPrefix(s.namespace+"|"+node+":"+task, "|")}
}

// thread is the ID that the scope has in the log.
func (s scope) thread() string {
	id := s.root
	for part := range strings.SplitSeq(s.namespace, "|") {
		if at := strings.LastIndex(part, ":"); at >= 0 {
			id = fold.Subgraph{Node: part[:at], Task: part[at+1:]}.Thread(id)
		} else if part != "" {
			id += "/" + part // no such thread, which the error then names
		}
	}
	return id
}

// checkpoint names a step. Its ID has a fixed width, since clients sort IDs as text.
func (s scope) checkpoint(step int) object {
	return object{"thread_id": s.root, "checkpoint_ns": s.namespace, "checkpoint_id": fmt.Sprintf("%012d", step), "checkpoint_map": nil}
}

// place is a checkpoint that a request names.
type place struct {
	namespace string
	step      int
}

// place takes "checkpoint" and "checkpoint_id". The ID that it is given is the default.
func (o *options) place(id string) place {
	inner := o.nested("checkpoint")
	inner.value("thread_id")
	inner.value("checkpoint_map")
	p := place{inner.text("checkpoint_ns"), o.step("checkpoint_id", cmp.Or(o.text("checkpoint_id"), inner.text("checkpoint_id"), id))}
	_ = inner.done() // o reports it
	return p
}

// rootStep is place for a call that changes a thread, which a subgraph's owner must take.
func (o *options) rootStep(id string) int {
	p := o.place(id)
	if p.namespace != "" {
		o.fail(unsupported("checkpoint.checkpoint_ns", " here; a subgraph changes only through its owner"))
	}
	return p.step
}

func (o *options) step(key, id string) int {
	if id == "" {
		return latest
	}
	step, err := strconv.ParseUint(id, 10, 31)
	if err != nil {
		o.fail(notFound("checkpoint", "%q is no checkpoint, in %q; the thread's history lists them", id, key))
	}
	return int(step)
}

func checkStep(h *events.Header, step int) error {
	if step > h.Step {
		return notFound("checkpoint", "the thread %q has no checkpoint %d; its history lists them", h.Thread, step)
	}
	return nil
}
