package httpapi

import (
	"cmp"
	"fmt"
	"math"
	"strconv"
	"strings"

	"github.com/foldgraph/foldgraph/fold"
)

// latest stands for the step of a thread's last checkpoint.
const latest = math.MinInt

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

// checkpointID has a fixed width, since clients sort IDs as text.
func checkpointID(step int) string { return fmt.Sprintf("%012d", step) }

// checkpoint names a step.
func (s scope) checkpoint(step int) object {
	id := checkpointID(step)
	return object{"thread_id": s.root, "checkpoint_ns": s.namespace, "checkpoint_id": id, "checkpoint_map": nil}
}

// checkpointRef is a checkpoint that a request names.
type checkpointRef struct {
	namespace string
	step      int
}

// checkpoint takes "checkpoint" and "checkpoint_id".
func (o *options) checkpoint(defaultID string) checkpointRef {
	inner := o.nested("checkpoint")
	inner.value("thread_id")
	inner.value("checkpoint_map")
	namespace := inner.text("checkpoint_ns")
	step := o.step("checkpoint_id", cmp.Or(o.text("checkpoint_id"), inner.text("checkpoint_id"), defaultID))
	_ = inner.done() // its fault is kept in o
	return checkpointRef{namespace, step}
}

// rootStep takes the checkpoint of a request that changes a thread, which must not be a subgraph's.
func (o *options) rootStep(defaultID string) int {
	p := o.checkpoint(defaultID)
	if p.namespace != "" {
		o.fail(unsupported("checkpoint.checkpoint_ns", " here; a subgraph changes only through its owner"))
	}
	return p.step
}

func (o *options) step(key, id string) int {
	switch id {
	case "":
		return latest
	case checkpointID(fold.BeforeFirst):
		return fold.BeforeFirst
	}
	step, err := strconv.ParseUint(id, 10, 31)
	if err != nil {
		o.fail(notFound("checkpoint", "%q is no checkpoint, in %q; the thread's history lists them", id, key))
	}
	return int(step)
}

// checkedStep refuses a step that the thread lacks. It returns nil for the latest.
func (a *API) checkedStep(x *exchange, thread string, step int) (*int, error) {
	if step == latest {
		return nil, nil
	}
	step, err := a.resolveStep(x, thread, step)
	return &step, err
}

// resolveStep refuses a step that the thread lacks, and gives the latest its number.
func (a *API) resolveStep(x *exchange, thread string, step int) (int, error) {
	h, err := a.engine.Header(x.ctx, x.about(thread))
	switch {
	case err != nil:
		return 0, err
	case step > h.Step:
		return 0, notFound("checkpoint", "the thread %q has no checkpoint %d; its history lists them", thread, step)
	case step == latest:
		return h.Step, nil
	}
	return step, nil
}
