// Package logtest makes real logs, sound and tampered with, for the tests of the packages that read them.
package logtest

import (
	"cmp"
	"context"
	"iter"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/internal/audit"
	"github.com/foldgraph/foldgraph/internal/history"
	"github.com/foldgraph/foldgraph/internal/ops"
	"github.com/foldgraph/foldgraph/internal/views"
	"github.com/foldgraph/foldgraph/streams"
)

// Alice starts the runs, and edits them.
var Alice = ops.Caller{Actor: "alice"}

// World is a real store with an engine, and a reader of it.
type World struct {
	*views.Log
	Engine *ops.Engine
	Store  *streams.Store
	t      testing.TB
}

// New opens an empty store until the test ends.
func New(t testing.TB) *World {
	t.Helper()
	return Open(t, streams.Config{Dir: t.TempDir(), LazySync: true})
}

// Open opens any store until the test ends.
func Open(t testing.TB, cfg streams.Config) *World {
	t.Helper()
	engine := Must(ops.Open(t.Context(), ops.Config{Store: cfg}))(t)
	t.Cleanup(func() { _ = engine.Close() })
	store := engine.Backend().Store
	return &World{Log: views.New(store), Engine: engine, Store: store, t: t}
}

// NewBusy opens a store with a sound thread of each sort.
func NewBusy(t testing.TB) *World {
	w := New(t)
	w.Report("plain")
	w.Report("rewound")
	w.Rewind("rewound", 1)
	w.Resume("rewound")
	w.Run(Nested, "nested", `{}`)
	w.Resume("nested", true)
	Must(w.Engine.Fork(t.Context(), ops.ForkRequest{Thread: "nested", Step: 1, To: "fork"}))(t)
	w.Report("gone")
	w.Delete("gone")
	w.Report("reused")
	w.Delete("reused")
	w.Report("reused")
	w.Report("plain")
	w.Publish("plain", "\xff not JSON", `{"ticket":"x","update":{}}`)
	return w
}

// Run waits until the run stops, unless it is of [Remote].
func (w *World) Run(definition, thread, input string) *events.Result {
	w.t.Helper()
	request := ops.RunRequest{Caller: Alice, Graph: Parse(w.t, definition), Thread: thread, Input: Object(w.t, input)}
	if definition != Remote {
		request.Wait = ops.UntilStopped
	}
	return Must(w.Engine.Run(w.t.Context(), request))(w.t).Result
}

// Report runs [Report] on two topics.
func (w *World) Report(thread string) *events.Result {
	w.t.Helper()
	return w.Run(Report, thread, `{"topics": ["a", "b"]}`)
}

// Resume answers as bob, and waits.
func (w *World) Resume(thread string, answers ...any) *events.Result {
	w.t.Helper()
	request := ops.ResumeRequest{Caller: ops.Caller{Actor: "bob", Reason: "checked"}, Thread: thread, Wait: ops.UntilStopped}
	for _, answer := range answers {
		request.Answers = append(request.Answers, events.Answer{Value: answer})
	}
	return Must(w.Engine.Resume(w.t.Context(), request))(w.t).Result
}

// Update edits the thread "t".
func (w *World) Update(values string) {
	w.t.Helper()
	request := ops.UpdateRequest{Caller: Alice, Thread: "t", Values: Object(w.t, values)}
	Must(w.Engine.Update(w.t.Context(), request))(w.t)
}

// Rewind takes a thread back to a step.
func (w *World) Rewind(thread string, step int) {
	w.t.Helper()
	Must(w.Engine.Rewind(w.t.Context(), ops.StepRequest{Caller: Alice, Thread: thread, Step: step}))(w.t)
}

// Delete deletes a thread as carol.
func (w *World) Delete(thread string) {
	w.t.Helper()
	Must(w.Engine.Delete(w.t.Context(), ops.DeleteRequest{Caller: ops.Caller{Actor: "carol"}, Thread: thread}))(w.t)
}

// Publish sends writes as a worker would.
func (w *World) Publish(thread string, writes ...string) {
	w.t.Helper()
	for _, write := range writes {
		Check(w.t, w.Store.PublishWrite(w.t.Context(), w.Store.WriteSubject(events.KeyOf(thread)), []byte(write)))
	}
}

// Ticket is that of the thread's first open task.
func (w *World) Ticket(thread string) string {
	w.t.Helper()
	return Must(w.Reader().Open(w.t.Context(), thread))(w.t).Tasks()[0].Ticket
}

// Stored returns a thread's events.
func (w *World) Stored(thread string) []events.Event {
	w.t.Helper()
	return All(w.t, w.Store.Read(w.t.Context(), events.KeyOf(thread), streams.Query{}))
}

// Rebuild replaces a thread's events, as someone with the stream in their hands could.
func (w *World) Rebuild(thread string, log []events.Event) {
	w.t.Helper()
	ctx, key := w.t.Context(), events.KeyOf(thread)
	if old := w.Stored(thread); len(old) > 0 {
		Check(w.t, w.Store.Purge(ctx, key, old[len(old)-1].Seq+1, false))
	}
	var head uint64
	for _, e := range log {
		if e.Write {
			Must(w.Store.Append(ctx, key, [][]byte{e.Data}))(w.t)
		} else {
			head = Must(w.Store.Commit(ctx, key, streams.Commit{Expect: head, Record: e.Data}))(w.t)
		}
	}
}

// Purge removes the messages of a stream whose subjects hold a word.
func (w *World) Purge(name, word string) {
	t := w.t
	t.Helper()
	stream := Must(w.Store.JetStream().Stream(t.Context(), name))(t)
	purged := 0
	for subject := range Must(stream.Info(t.Context(), jetstream.WithSubjectFilter(">")))(t).State.Subjects {
		if strings.Contains(subject, word) {
			Check(t, stream.Purge(t.Context(), jetstream.WithPurgeSubject(subject)))
			purged++
		}
	}
	if purged == 0 {
		t.Fatalf("no subject of %s holds %q", name, word)
	}
}

// Verify returns the report on the store.
func (w *World) Verify(request audit.VerifyRequest) *audit.Report {
	w.t.Helper()
	return Must(w.Engine.Verify(w.t.Context(), ops.VerifyRequest{VerifyRequest: request}))(w.t)
}

// Heads lists the threads.
func (w *World) Heads() []views.Summary {
	w.t.Helper()
	return All(w.t, w.Threads(w.t.Context(), views.Filter{}))
}

// Export returns the text of a thread's export.
func (w *World) Export(thread string) string {
	w.t.Helper()
	var out strings.Builder
	Must(w.Engine.Export(w.t.Context(), ops.ThreadRequest{Thread: thread}, &out))(w.t)
	return out.String()
}

// Result says where a thread stands, by a reader that has nothing cached.
func Result(t testing.TB, source views.Source, thread string) *events.Result {
	t.Helper()
	return Must(history.NewReader(source).Result(t.Context(), thread, events.TimeOf(time.Now())))(t)
}

// StatusOf is "pending", why an event is ignored, or else its type.
func StatusOf(e *views.Event) string {
	if e.Pending {
		return "pending"
	}
	return cmp.Or(string(e.Ignored), e.Type())
}

// WantStatuses checks [StatusOf] for a thread's events, both when it is read alone and among all.
func (w *World) WantStatuses(thread string, want ...string) {
	w.t.Helper()
	for _, query := range []views.EventQuery{{Thread: thread}, {}} {
		var got []string
		for _, e := range All(w.t, w.Events(w.t.Context(), query)) {
			if e.Key == events.KeyOf(thread) {
				got = append(got, StatusOf(e))
			}
		}
		if !slices.Equal(got, want) {
			w.t.Fatalf("%+v\ngot  %q\nwant %q", query, got, want)
		}
	}
}

// CountedSource counts the events that are read from a thread's own subjects.
type CountedSource struct {
	views.Source
	Count atomic.Int64
}

// Read counts what it yields.
func (c *CountedSource) Read(ctx context.Context, key events.Key, q streams.Query) iter.Seq2[events.Event, error] {
	return func(yield func(events.Event, error) bool) {
		for event, err := range c.Source.Read(ctx, key, q) {
			c.Count.Add(1)
			if !yield(event, err) {
				return
			}
		}
	}
}
