package httpapi

import (
	"context"
	"errors"
	"math"
	"slices"

	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/fold"
	"github.com/foldgraph/foldgraph/graph"
	"github.com/foldgraph/foldgraph/internal/history"
	"github.com/foldgraph/foldgraph/internal/ops"
)

var stateKeys = []string{"values", "next", "tasks", "interrupts", "metadata", "created_at", "checkpoint", "parent_checkpoint"}

// moment is a checkpoint, and how far its tasks got.
type moment struct {
	*fold.Checkpoint
	tasks []fold.TaskStatus
	// results are the contributions of the next checkpoint, if these tasks made it.
	results []*fold.Contribution
}

func momentOf(t *history.Thread) moment { return moment{Checkpoint: t.Checkpoint(), tasks: t.Tasks()} }

func (m moment) metadata() object {
	r, source := m.Record, string(m.Record.Source)
	switch r.Source {
	case events.SourceRewind:
		source = "fork"
	case events.SourceMigrate:
		source = "update"
	}
	return object{"source": source, "step": int64(r.Step), "parents": object{}, "graph_id": r.Graph, "actor": r.Actor, "reason": r.Reason}
}

func (m moment) json(s scope) object {
	if m.Checkpoint == nil {
		return object{
			"values": object{}, "next": []string{}, "tasks": []object{}, "interrupts": []object{}, "metadata": object{},
			"created_at": nil, "checkpoint": nil, "parent_checkpoint": nil,
		}
	}
	tasks, interrupts := make([]object, len(m.tasks)), []object{}
	for i, task := range m.tasks {
		tasks[i] = m.taskJSON(s, i)
		interrupts = append(interrupts, interruptsJSON(task.Interrupts)...)
	}
	whole := m.Whole()
	state := object{
		"values": forClients(m.Graph(), whole.Values), "next": whole.Next, "tasks": tasks, "interrupts": interrupts, "metadata": m.metadata(),
		"created_at": m.Record.Time, "checkpoint": s.checkpoint(whole.Step), "parent_checkpoint": nil,
	}
	if m.Record.From != nil {
		state["parent_checkpoint"] = s.checkpoint(m.Record.From.Step) // a rewind is a branch
	} else if whole.Step > 0 {
		state["parent_checkpoint"] = s.checkpoint(whole.Step - 1)
	}
	return state
}

func (m moment) taskJSON(s scope, at int) object {
	task := m.tasks[at]
	out := object{
		"id": task.ID, "name": task.Node.Name, "error": nil, "interrupts": interruptsJSON(task.Interrupts),
		"checkpoint": nil, "state": nil, "result": nil,
	}
	switch {
	case at < len(m.results) && m.results[at].Handled == nil:
		out["result"] = updatesOf(m.Graph(), m.results[at])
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

// moments visits the checkpoints from first to last, in order.
func (a *API) moments(ctx context.Context, thread string, first, last int, visit func(moment)) error {
	t, err := a.stack.Reader().At(ctx, thread, first)
	if err != nil {
		return err
	}
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	open, passed := momentOf(t), false
	err = a.stack.Reader().CatchUp(ctx, t, func(event events.Event) {
		if passed || event.Write || !t.Exists() {
			return
		}
		if now := t.Checkpoint(); now != open.Checkpoint && now != nil {
			if now.Record.Source == events.SourceLoop {
				open.results = now.Contributions
			}
			if passed = now.Record.Step > last; passed {
				stop()
				return
			}
			visit(open)
		}
		open = momentOf(t)
	})
	if !passed {
		if err != nil {
			return err
		}
		open = momentOf(t)
	}
	if open.Checkpoint == nil {
		return history.NoThread(thread, t.Record())
	}
	visit(open)
	return nil
}

func (a *API) momentAt(ctx context.Context, thread string, step int) (found moment, _ error) {
	if step == latest {
		t, err := a.open(ctx, thread)
		if err != nil {
			return found, err
		}
		return momentOf(t), nil
	}
	h, err := a.stack.Reader().Header(ctx, thread)
	if err == nil {
		err = checkStep(h, step)
	}
	if err == nil {
		err = a.moments(ctx, thread, step, step, func(m moment) { found = m })
	}
	return found, err
}

func (a *API) stateAt(ctx context.Context, s scope, step int, subgraphs bool) (object, error) {
	m, err := a.momentAt(ctx, s.thread(), step)
	if err != nil {
		return nil, err
	}
	state := m.json(s)
	for i, task := range m.tasks {
		if !subgraphs || task.Node.Subgraph == nil {
			continue
		}
		inner, err := a.stateAt(ctx, s.child(task.Node.Name, task.ID), latest, true)
		if err == nil {
			state["tasks"].([]object)[i]["state"] = inner
		} else if !errors.Is(err, history.ErrNoThread) { // it has not started
			return nil, err
		}
	}
	return state, nil
}

func (a *API) getState(x *exchange) error {
	at, subgraphs, keys := x.in.place(x.r.PathValue("checkpoint_id")), x.in.flag("subgraphs"), x.in.choices("select", stateKeys...)
	if err := x.in.done(); err != nil {
		return err
	}
	state, err := a.stateAt(x.ctx, scope{x.thread(), at.namespace}, at.step, subgraphs)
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
	at, keys := x.in.place(""), x.in.choices("select", stateKeys...)
	if err := x.in.done(); err != nil {
		return err
	}
	s := scope{x.thread(), at.namespace}
	h, err := a.stack.Reader().Header(x.ctx, s.thread())
	if err != nil {
		return err
	}
	first, last := 0, min(h.Step, before-1)
	if at.step != latest {
		first, last = at.step, min(last, at.step)
	} else if len(metadata) == 0 {
		first = max(0, last-limit+1)
	}
	var kept []moment
	if first <= last {
		err = a.moments(x.ctx, s.thread(), first, last, func(m moment) {
			if events.Contains(m.metadata(), metadata) {
				kept = append(kept[max(0, len(kept)+1-limit):], m)
			}
		})
	}
	if err != nil {
		return err
	}
	return x.replyHistory(s, kept, keys)
}

// replyHistory sends one state at a time, since together they may be far larger than the log.
func (x *exchange) replyHistory(s scope, oldestFirst []moment, keys []string) error {
	if err := x.begin("application/json"); err != nil {
		return err
	}
	buffer := []byte{'['}
	for i, m := range slices.Backward(oldestFirst) {
		state, err := encode(pick([]object{m.json(s)}, keys)[0])
		if err != nil {
			return err
		}
		if buffer = append(buffer, state...); i > 0 {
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
	t, err := a.open(x.ctx, request.Thread)
	if err == nil {
		request.Graph, err = a.firstGraph(x.ctx, t)
	}
	if err != nil {
		return err
	}
	request.From, err = a.startingStep(x, step)
	if err != nil {
		return err
	}
	request.Caller = x.writer()
	outcome, err := ops.On(a.stack).Update(x.ctx, request)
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
func (a *API) firstGraph(ctx context.Context, t *history.Thread) (*graph.Graph, error) {
	if t.Version() != "" {
		return nil, nil
	}
	name, _ := threadMetadata(t)["graph_id"].(string)
	if name == "" {
		return nil, wrongCall("the thread %q has no graph yet; run one on it first, or create it with a graph_id in its metadata", t.Header().Thread)
	}
	return a.stack.Deployed(ctx, name)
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
