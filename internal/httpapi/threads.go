package httpapi

import (
	"cmp"
	"strings"

	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/internal/ops"
	"github.com/foldgraph/foldgraph/internal/views"
)

var threadKeys = []string{
	"thread_id", "status", "metadata", "values", "interrupts", "config", "context", "error",
	"created_at", "updated_at", "state_updated_at",
}

// threadMetadata is what the thread was created with, and its graph once it has one.
func threadMetadata(t *views.Thread) object { return views.WithGraph(t.Metadata, t.Header.Graph) }

func threadJSON(t *views.Thread) object {
	h, interrupts := t.Header, object{}
	for _, task := range t.Tasks {
		if len(task.Interrupts) > 0 {
			interrupts[task.ID] = interruptsJSON(task.Interrupts)
		}
	}
	thread := object{
		"thread_id": h.Thread, "status": views.ActivityOf(h.Status, h.Queued), "metadata": threadMetadata(t),
		"values": valuesAt(t.Checkpoint), "interrupts": interrupts, "config": object{}, "context": object{},
		"error": nil, "created_at": t.Created, "updated_at": h.Time, "state_updated_at": t.Created,
	}
	if c := t.Checkpoint; c != nil {
		thread["context"], thread["state_updated_at"] = c.RunContext(), c.Record.Time
	}
	if t.Error != nil {
		thread["error"] = errorJSON(t.Error)
	}
	return thread
}

func interruptsJSON(interrupts []events.Interrupt) []object {
	list := make([]object, len(interrupts))
	for i, interrupt := range interrupts {
		list[i] = object{"id": interrupt.ID, "value": interrupt.Value}
		if interrupt.Approval != nil {
			list[i]["approval"] = interrupt.Approval
		}
	}
	return list
}

func errorJSON(e *events.Error) object {
	return object{"error": cmp.Or(e.Code, events.NodeError), "message": e.Message}
}

func (a *API) replyThread(x *exchange, id string) error {
	t, err := a.engine.Thread(x.ctx, x.about(id))
	if err != nil {
		return err
	}
	return x.reply(threadJSON(t))
}

func (a *API) createThread(x *exchange) error {
	id := x.newThreadID(createSuffix)
	if x.in.values["thread_id"] != nil {
		id = x.in.text("thread_id")
	}
	metadata, ifExists := x.in.object("metadata"), x.in.choice("if_exists", "raise", "do_nothing")
	if err := x.in.done(); err != nil {
		return err
	}
	request := ops.CreateRequest{Caller: x.writerWith(createSuffix), Thread: id, Metadata: metadata}
	_, err := a.engine.Create(x.ctx, request)
	if err != nil && (ifExists == "raise" || ops.Code(err) != ops.Exists) {
		return err
	}
	return a.replyThread(x, id)
}

func (a *API) labelThread(x *exchange) error {
	metadata := x.in.object("metadata")
	if err := x.in.done(); err != nil {
		return err
	}
	request := ops.LabelRequest{Caller: x.writer(), Thread: x.thread(), Metadata: metadata}
	if _, err := a.engine.Label(x.ctx, request); err != nil {
		return err
	}
	if strings.Contains(x.r.Header.Get("Prefer"), "return=minimal") {
		return x.noContent()
	}
	return a.replyThread(x, x.thread())
}

// pruneThreads deletes those of the named threads that exist.
func (a *API) pruneThreads(x *exchange) error {
	ids := x.in.texts("thread_ids")
	x.in.choice("strategy", "delete") // a log cannot keep only its latest checkpoint
	if err := x.in.done(); err != nil {
		return err
	}
	pruned, err := a.engine.DeleteNamed(x.ctx, ops.DeleteNamedRequest{Caller: x.writerWith(deleteSuffix), Threads: ids})
	if err != nil {
		return err
	}
	return x.reply(object{"pruned_count": pruned})
}

func (a *API) getThread(x *exchange) error {
	x.in.ignore("include") // it asks for more keys, and all that there are come anyway
	if err := x.in.done(); err != nil {
		return err
	}
	return a.replyThread(x, x.thread())
}

func (a *API) deleteThread(x *exchange) error {
	erase, noUndo := x.in.flag("erase"), x.in.flag("no_undo")
	if err := x.in.done(); err != nil {
		return err
	}
	request := ops.DeleteRequest{Caller: x.writerWith(deleteSuffix), Thread: x.thread(), Erase: erase, NoUndo: noUndo}
	result, err := a.engine.Delete(x.ctx, request)
	if err != nil {
		return err
	}
	if erase && len(result.Unreached) > 0 {
		return x.reply(result)
	}
	return x.noContent()
}

func (a *API) copyThread(x *exchange) error {
	if err := x.in.done(); err != nil {
		return err
	}
	t, err := a.engine.Thread(x.ctx, x.about(x.thread()))
	if err != nil {
		return err
	}
	id := x.newThreadID("copy of " + x.thread())
	if step := t.Header.Step; step >= 0 {
		_, err = a.engine.Fork(x.ctx, ops.ForkRequest{Caller: x.writer(), Thread: x.thread(), Step: step, To: id})
	} else {
		_, err = a.engine.Create(x.ctx, ops.CreateRequest{
			Caller: x.writerWith(createSuffix), Thread: id, Metadata: t.Metadata, CopyOf: x.thread(),
		})
	}
	if err != nil && ops.Code(err) != ops.Exists { // only an earlier try can have taken the ID
		return err
	}
	if err == nil { // the copy ends at the checkpoint, and the metadata may have been set since
		label := ops.LabelRequest{Caller: x.caller(), Thread: id, Metadata: t.Metadata}
		if _, err := a.engine.Label(x.ctx, label); err != nil {
			return err
		}
	}
	return a.replyThread(x, id)
}

// cancelThread is engine cancel. Unlike LangGraph's cancel of a run, it undoes.
func (a *API) cancelThread(x *exchange) error {
	request := ops.CancelRequest{
		Caller: x.writer(), Thread: x.thread(), Run: x.in.text("run_id"), Undo: ops.UndoUnless(x.in.flag("no_undo")),
	}
	request.Reason = cmp.Or(x.in.text("reason"), request.Reason)
	if x.in.flag("wait") {
		request.Wait = ops.UntilStopped
	}
	if err := x.in.done(); err != nil {
		return err
	}
	outcome, err := a.engine.Cancel(x.ctx, request)
	if err != nil {
		return err
	}
	return x.reply(outcome.Result)
}
