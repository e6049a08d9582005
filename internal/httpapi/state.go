package httpapi

import (
	"math"
	"slices"

	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/fold"
	"github.com/foldgraph/foldgraph/graph"
	"github.com/foldgraph/foldgraph/internal/ops"
	"github.com/foldgraph/foldgraph/internal/views"
)

var stateKeys = []string{
	"values", "next", "tasks", "interrupts", "metadata", "created_at", "checkpoint", "parent_checkpoint",
}

func checkpointMetadata(c *fold.Checkpoint) object {
	r, source := c.Record, string(c.Record.Source)
	switch r.Source {
	case events.SourceRewind:
		source = "fork"
	case events.SourceMigrate, events.SourceUndo:
		source = "update"
	}
	return object{
		"source": source, "step": int64(r.Step), "parents": object{},
		"run_id": c.Call, "graph_id": r.Graph, "assistant_id": r.Graph, "actor": r.Actor, "reason": r.Reason,
	}
}

func stateJSON(p views.Progress, s scope) object {
	c := p.Checkpoint
	if c == nil {
		return object{
			"values": object{}, "next": []string{}, "tasks": []object{}, "interrupts": []object{}, "metadata": object{},
			"created_at": nil, "checkpoint": nil, "parent_checkpoint": nil,
		}
	}
	tasks, interrupts := make([]object, len(p.Tasks)), []object{}
	for i, task := range p.Tasks {
		tasks[i] = taskJSON(p, s, i)
		interrupts = append(interrupts, interruptsJSON(task.Interrupts)...)
	}
	whole := c.Whole()
	state := object{
		"values": fold.LangChainValues(c.Graph(), whole.Values),
		"next":   whole.Next, "tasks": tasks, "interrupts": interrupts,
		"metadata": checkpointMetadata(c), "created_at": c.Record.Time,
		"checkpoint": s.checkpoint(whole.Step), "parent_checkpoint": s.checkpoint(whole.Step - 1),
	}
	if c.Record.From != nil {
		state["parent_checkpoint"] = s.checkpoint(c.Record.From.Step) // a rewind is a branch
	}
	return state
}

func taskJSON(p views.Progress, s scope, at int) object {
	task := p.Tasks[at]
	out := object{
		"id": task.ID, "name": task.Node.Name, "error": nil, "interrupts": interruptsJSON(task.Interrupts),
		"checkpoint": nil, "state": nil, "result": nil,
	}
	switch {
	case task.Abandoned:
		out["error"] = "the task was abandoned"
	case at < len(p.Results) && p.Results[at] != nil && (p.Results[at].Handled == nil || p.Results[at].Call != nil):
		out["result"] = updatesOf(p.Checkpoint.Graph(), p.Results[at])
	case task.Write != nil:
		out["result"] = resultOf(append(slices.Clip(task.Write.Updates), task.Write.Update))
	case task.Error != nil:
		out["error"] = task.Error.Message
	}
	if task.Node.Subgraph != nil {
		out["checkpoint"] = object{"thread_id": s.root, "checkpoint_ns": s.child(task.Node.Name, task.ID).namespace}
	}
	return out
}

// resultOf is a task's update: null if it has none, and a list if it has several.
func resultOf(updates []object) any {
	updates = slices.DeleteFunc(slices.Clone(updates), func(update object) bool { return len(update) == 0 })
	switch len(updates) {
	case 0:
		return nil
	case 1:
		return updates[0]
	}
	return updates
}

func (a *API) progressAt(x *exchange, thread string, step int) (found views.Progress, err error) {
	if step == latest {
		t, err := a.engine.Thread(x.ctx, x.about(thread))
		if err != nil {
			return found, err
		}
		return t.Progress, nil
	}
	if _, err := a.resolveStep(x, thread, step); err != nil {
		return found, err
	}
	request := ops.StepRequest{Caller: x.caller(), Thread: thread, Step: step}
	for found, err = range a.engine.ProgressFrom(x.ctx, request) {
		break // only the first is wanted
	}
	return found, err
}

func (a *API) stateAt(x *exchange, s scope, step int, subgraphs bool) (object, error) {
	if step == fold.BeforeFirst {
		return a.stateBeforeFirst(x, s)
	}
	progress, err := a.progressAt(x, s.thread(), step)
	if err != nil {
		return nil, err
	}
	state := stateJSON(progress, s)
	for i, task := range progress.Tasks {
		if !subgraphs || task.Node.Subgraph == nil {
			continue
		}
		inner, err := a.stateAt(x, s.child(task.Node.Name, task.ID), latest, true)
		if err == nil {
			state["tasks"].([]object)[i]["state"] = inner
		} else if ops.Code(err) != ops.UnknownThread { // which means that it has not started
			return nil, err
		}
	}
	return state, nil
}

// stateBeforeFirst is the parent of step 0, from which a chat page runs an edit of its first message.
func (a *API) stateBeforeFirst(x *exchange, s scope) (object, error) {
	if _, err := a.engine.Header(x.ctx, x.about(s.thread())); err != nil {
		return nil, err
	}
	state := stateJSON(views.Progress{}, s)
	state["checkpoint"] = s.checkpoint(fold.BeforeFirst)
	state["metadata"] = object{"source": "input", "step": fold.BeforeFirst, "parents": object{}}
	return state, nil
}

func (a *API) getState(x *exchange) error {
	at := x.in.checkpoint(x.r.PathValue("checkpoint_id"))
	subgraphs, keys := x.in.flag("subgraphs"), x.in.choices("select", stateKeys...)
	if err := x.in.done(); err != nil {
		return err
	}
	state, err := a.stateAt(x, scope{x.thread(), at.namespace}, at.step, subgraphs)
	if err != nil {
		return err
	}
	return x.reply(pick([]object{state}, keys)[0])
}

// before takes a checkpoint's ID, a checkpoint, or a config that holds one.
func (o *options) before() int {
	v := o.value("before").Value
	for _, key := range []string{"configurable", "checkpoint_id"} {
		if outer, isObject := v.(object); isObject && outer[key] != nil {
			v = outer[key]
		}
	}
	id, isText := v.(string)
	if !isText && !asksNothing(v) {
		o.wrong("before", "a checkpoint's ID, or an object with a checkpoint_id")
	}
	if id == "" {
		return math.MaxInt
	}
	return o.step("before", id)
}

func (a *API) getHistory(x *exchange) error {
	limit, before, metadata := x.in.count("limit", 10, 1, math.MaxInt32), x.in.before(), x.in.object("metadata")
	at, keys := x.in.checkpoint(""), x.in.choices("select", stateKeys...)
	if err := x.in.done(); err != nil {
		return err
	}
	s := scope{x.thread(), at.namespace}
	h, err := a.engine.Header(x.ctx, x.about(s.thread()))
	if err != nil {
		return err
	}
	first, last := 0, min(h.Step, before-1)
	if at.step != latest {
		first, last = max(0, at.step), min(last, at.step)
	} else if len(metadata) == 0 {
		first = max(0, last-limit+1)
	}
	if first > last {
		return x.reply([]object{})
	}
	var kept []views.Progress
	request := ops.StepRequest{Caller: x.caller(), Thread: s.thread(), Step: first}
	for progress, err := range a.engine.ProgressFrom(x.ctx, request) {
		if err != nil {
			return err
		}
		if events.Contains(checkpointMetadata(progress.Checkpoint), metadata) {
			kept = append(kept[max(0, len(kept)+1-limit):], progress)
		}
		if progress.Checkpoint.Record.Step == last {
			break
		}
	}
	return x.replyHistory(s, kept, keys)
}

// replyHistory sends one state at a time, since together they may be far larger than the log.
func (x *exchange) replyHistory(s scope, oldestFirst []views.Progress, keys []string) error {
	if err := x.begin("application/json"); err != nil {
		return err
	}
	buffer := []byte{'['}
	for i, progress := range slices.Backward(oldestFirst) {
		state, err := encode(pick([]object{stateJSON(progress, s)}, keys)[0])
		if err != nil {
			return err
		}
		buffer = append(buffer, state...)
		if i > 0 {
			buffer = append(buffer, ',')
		}
		if err := x.send(buffer); err != nil {
			return err
		}
		buffer = buffer[:0]
	}
	return x.send(append(buffer, "]\n"...))
}

func (a *API) updateState(x *exchange) error {
	request := ops.UpdateRequest{Thread: x.thread(), Values: x.in.update("values"), AsNode: x.in.text("as_node")}
	step := x.in.rootStep("")
	if err := x.in.done(); err != nil {
		return err
	}
	var err error
	request.Graph, err = a.firstGraph(x)
	if err != nil {
		return err
	}
	request.From, err = a.checkedStep(x, request.Thread, step)
	if err != nil {
		return err
	}
	request.Caller = x.writer()
	outcome, err := a.engine.Update(x.ctx, request)
	if err != nil {
		return err
	}
	step, err = a.stepOf(x, outcome)
	if err != nil {
		return err
	}
	made := scope{root: request.Thread}.checkpoint(step)
	return x.reply(object{"checkpoint": made, "configurable": made})
}

// firstGraph is the definition for the update of a thread that has none yet.
func (a *API) firstGraph(x *exchange) (*graph.Graph, error) {
	t, err := a.engine.Thread(x.ctx, x.about(x.thread()))
	if err != nil || t.Version != "" {
		return nil, err
	}
	name, _ := threadMetadata(t)["graph_id"].(string)
	if name == "" {
		return nil, wrongCall("the thread %q has no graph yet; "+
			"run one on it first, or create it with a graph_id in its metadata", x.thread())
	}
	return a.deployed(x, name)
}

// update takes an object, or a list of pairs of a field and its write.
func (o *options) update(key string) object {
	pairs, isList := o.values[key].([]any)
	if !isList {
		return o.object(key)
	}
	o.value(key)
	update := object{}
	for _, item := range pairs {
		pair, _ := item.([]any)
		if len(pair) != 2 {
			o.wrong(key, "an object, or a list of [field, value] pairs")
			break
		}
		field, isText := pair[0].(string)
		if _, twice := update[field]; twice || !isText {
			o.wrong(key, "a list of pairs that names each field once")
		}
		update[field] = pair[1]
	}
	return update
}
