package frozen

import (
	"context"
	"slices"
	"sync"
	"testing"

	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/internal/logtest"
	"github.com/foldgraph/foldgraph/internal/mesh"
	"github.com/foldgraph/foldgraph/internal/natstest"
	"github.com/foldgraph/foldgraph/internal/ops"
	"github.com/foldgraph/foldgraph/internal/views"
	"github.com/foldgraph/foldgraph/nodes"
)

// A move is something that a user does to a thread.
type move func(t *testing.T, engine *ops.Engine, thread string)

// serve runs a fold service, and workers that answer each task of the queues with the update.
func serve(t *testing.T, engine *ops.Engine, update map[string]any, queues ...string) {
	server := must(mesh.Start(t.Context(), engine, mesh.Config{}))(t)
	var workers sync.WaitGroup
	t.Cleanup(func() {
		workers.Wait()
		_ = server.Stop(context.WithoutCancel(t.Context()))
	})
	for _, queue := range queues {
		workers.Go(func() {
			_ = nodes.Work(t.Context(), engine.Backend().Store, queue, func(context.Context, *nodes.Job) (*events.Write, error) {
				return &events.Write{Update: update}, nil
			}, nodes.WorkOptions{})
		})
	}
}

func waitUntil(t *testing.T, engine *ops.Engine, thread, what string, holds func(*events.Result) bool) *events.Result {
	t.Helper()
	log := views.New(engine.Backend().Store)
	var result *events.Result
	var held bool
	defer func() {
		if !held {
			t.Logf("the thread stands at %s", text(t, result))
		}
	}()
	natstest.Eventually(t, "the thread "+what, func() bool {
		result = logtest.Result(t, log.Source(), thread)
		held = holds(result)
		return held
	})
	return result
}

func answer(node string, value any) move { return answerAs("", node, value) }

func answerAs(actor, node string, value any) move {
	return func(t *testing.T, engine *ops.Engine, thread string) {
		ofNode := func(question events.Interrupt) bool { return question.Node == node }
		asking := waitUntil(t, engine, thread, "asks in "+node, func(r *events.Result) bool {
			return r.Status == events.Interrupted && slices.ContainsFunc(r.Interrupts, ofNode)
		})
		question := asking.Interrupts[slices.IndexFunc(asking.Interrupts, ofNode)]
		answers := []events.Answer{{Interrupt: question.ID, Value: value}}
		request := ops.ResumeRequest{Caller: ops.Caller{Actor: actor}, Thread: thread, Answers: answers, Wait: ops.Detach}
		must(engine.Resume(t.Context(), request))(t)
	}
}

func resume(t *testing.T, engine *ops.Engine, thread string) {
	must(engine.Resume(t.Context(), ops.ResumeRequest{Thread: thread, Wait: ops.Detach}))(t)
}

func signal(value string) move { return namedSignal("go", value) }

func namedSignal(name, value string) move {
	return func(t *testing.T, engine *ops.Engine, thread string) {
		request := ops.SignalRequest{Thread: thread, Signal: events.Signal{Name: name, Value: value}}
		must(engine.Signal(t.Context(), request))(t)
	}
}

func await(entry string) move {
	return func(t *testing.T, engine *ops.Engine, thread string) {
		waitUntil(t, engine, thread, "logs "+entry, func(r *events.Result) bool {
			entries, _ := r.Values["log"].([]any)
			return slices.Contains(entries, any(entry))
		})
	}
}

func publish(subject, message string) move {
	return func(t *testing.T, engine *ops.Engine, _ string) {
		must(engine.Backend().Store.JetStream().Publish(t.Context(), subject, []byte(message)))(t)
	}
}

func run(graph string) move {
	return func(t *testing.T, engine *ops.Engine, thread string) {
		g := must(engine.Deployed(t.Context(), ops.GraphRequest{Name: graph}))(t)
		must(engine.Run(t.Context(), ops.RunRequest{Graph: g, Thread: thread, Input: map[string]any{}, Wait: ops.Detach}))(t)
	}
}

// answerOpen answers the only question, which the run has not stopped for.
func answerOpen(value any) move {
	return func(t *testing.T, engine *ops.Engine, thread string) {
		request := ops.ResumeRequest{Thread: thread, Answers: []events.Answer{{Value: value}}, Wait: ops.Detach}
		must(engine.Resume(t.Context(), request))(t)
	}
}

func override(t *testing.T, engine *ops.Engine, thread string) {
	caller := ops.Caller{Override: true, Reason: "an experiment"}
	must(engine.Resume(t.Context(), ops.ResumeRequest{Caller: caller, Thread: thread, Wait: ops.Detach}))(t)
}

func cancel(t *testing.T, engine *ops.Engine, thread string) {
	must(engine.Cancel(t.Context(), ops.CancelRequest{Thread: thread, Wait: ops.Detach}))(t)
}

func cancelQueued(t *testing.T, engine *ops.Engine, thread string) {
	queued := must(engine.State(t.Context(), ops.ThreadRequest{Thread: thread}))(t).Queued
	must(engine.Cancel(t.Context(), ops.CancelRequest{Thread: thread, Run: queued[0], Wait: ops.Detach}))(t)
}
