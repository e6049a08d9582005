package httpapi

import (
	"cmp"
	"context"
	"errors"
	"maps"

	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/internal/history"
	"github.com/foldgraph/foldgraph/internal/service"
)

var threadKeys = []string{"thread_id", "status", "metadata", "values", "interrupts", "config", "context", "error", "created_at", "updated_at", "state_updated_at"}

func threadStatus(status events.Status, queued int) string {
	switch {
	case status == events.Running, status == events.Done && queued > 0:
		return "busy"
	case status == events.Interrupted:
		return "interrupted"
	case status == events.Failed:
		return "error"
	}
	return "idle"
}

// threadMetadata is what the thread was created with, and its graph once it has one.
func threadMetadata(t *history.Thread) object {
	labels, _ := t.Metadata()
	metadata := object{}
	maps.Copy(metadata, labels)
	if name := t.Header().Graph; name != "" {
		metadata["graph_id"], metadata["assistant_id"] = name, name
	}
	return metadata
}

func valuesOf(t *history.Thread) object { return valuesAt(t.Checkpoint()) }

func threadJSON(t *history.Thread) object {
	h, interrupts := t.Header(), object{}
	for _, task := range t.Tasks() {
		if len(task.Interrupts) > 0 {
			interrupts[task.ID] = interruptsJSON(task.Interrupts)
		}
	}
	_, created := t.Metadata()
	result := t.Result(h.Time)
	thread := object{
		"thread_id": h.Thread, "status": threadStatus(h.Status, h.Queued), "metadata": threadMetadata(t), "values": valuesOf(t), "interrupts": interrupts,
		"config": object{}, "context": object{}, "error": nil, "created_at": created, "updated_at": h.Time, "state_updated_at": created,
	}
	if c := t.Checkpoint(); c != nil {
		thread["context"], thread["state_updated_at"] = c.RunContext(), c.Record.Time
	}
	if result.Error != nil {
		thread["error"] = errorJSON(result.Error)
	}
	return thread
}

func interruptsJSON(interrupts []events.Interrupt) []object {
	list := make([]object, len(interrupts))
	for i, interrupt := range interrupts {
		list[i] = object{"id": interrupt.ID, "value": interrupt.Value}
	}
	return list
}

func errorJSON(e *events.Error) object {
	return object{"error": cmp.Or(e.Code, events.NodeError), "message": e.Message}
}

func (a *API) open(ctx context.Context, thread string) (*history.Thread, error) {
	return a.stack.Reader().Open(ctx, thread)
}

func (a *API) replyThread(x *exchange, id string) error {
	t, err := a.open(x.ctx, id)
	if err != nil {
		return err
	}
	return x.reply(threadJSON(t))
}

func (a *API) createThread(x *exchange) error {
	id := x.newThreadID(string(creation))
	if x.in.values["thread_id"] != nil {
		id = x.in.text("thread_id")
	}
	metadata, ifExists := x.in.object("metadata"), x.in.choice("if_exists", "raise", "do_nothing")
	if err := x.in.done(); err != nil {
		return err
	}
	_, err := a.stack.Create(x.ctx, x.writerOf(creation), id, metadata)
	if err != nil && (ifExists == "raise" || !errors.Is(err, service.ErrExists)) {
		return err
	}
	return a.replyThread(x, id)
}

func (a *API) getThread(x *exchange) error {
	if err := x.in.done(); err != nil {
		return err
	}
	return a.replyThread(x, x.thread())
}

func (a *API) deleteThread(x *exchange) error {
	erase := x.in.flag("erase")
	if err := x.in.done(); err != nil {
		return err
	}
	repeated, err := a.deletedBefore(x)
	if err != nil {
		return err
	}
	if repeated {
		return x.noContent()
	}
	request := service.DeleteRequest{Caller: x.writerOf(deletion), Thread: x.thread(), Erase: erase}
	result, err := a.stack.Delete(x.ctx, request)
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
	t, err := a.open(x.ctx, x.thread())
	if err != nil {
		return err
	}
	id := x.newThreadID("copy of " + x.thread())
	if step := t.Header().Step; step >= 0 {
		_, err = a.stack.Fork(x.ctx, x.writer(), x.thread(), step, id)
	} else {
		labels, _ := t.Metadata()
		_, err = a.stack.Create(x.ctx, x.writerOf(creation), id, labels)
	}
	if err != nil && !errors.Is(err, service.ErrExists) { // only an earlier try can have taken the ID
		return err
	}
	return a.replyThread(x, id)
}
