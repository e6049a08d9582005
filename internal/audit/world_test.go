package audit

import (
	"bytes"
	"iter"
	"strings"
	"testing"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/graph"
	"github.com/foldgraph/foldgraph/internal/service"
	"github.com/foldgraph/foldgraph/streams"
)

// report takes steps 0 to 2, in six events: barrier, write, write, barrier, write, barrier.
const report = `
name: report
state:
  topics: {type: list}
  results: {type: list, reducer: append}
  summary: {type: string}
nodes:
  worker: {script: 'return {"results": ["ok:" + state["topic"]]}'}
  aggregate: {script: 'return {"summary": ",".join(state["results"])}'}
edges:
  - {from: START, to: [worker], route: '[Send("worker", {"topic": t}) for t in state["topics"]]'}
  - {from: worker, to: aggregate}
`

const approval = `
name: approval
state:
  verdict: {}
  notes: {type: list, reducer: append}
nodes:
  approve: {script: 'return {"verdict": interrupt({"question": "Pay?"})}'}
  flaky:
    retry: {attempts: 2, backoff: 1ms}
    script: 'return {"notes": ["fine"]} if task.attempt > 1 else fail("not yet")'
edges:
  - {from: START, to: [approve, flaky]}
`

// nested runs approval as a subgraph.
const nested = `
name: nested
state:
  verdict: {}
nodes:
  review: {graph: approval}
edges:
  - {from: START, to: review}
`

// remote waits for a worker that no test starts.
const remote = `
name: remote
state:
  n: {reducer: sum}
nodes:
  work: {queue: work}
edges:
  - {from: START, to: work}
`

var alice = service.Caller{Actor: "alice"}

// world is a real store with a fold service, and a reader of it.
type world struct {
	*Log
	t     testing.TB
	stack *service.Stack
}

func newWorld(t testing.TB) *world {
	t.Helper()
	stack := must(service.Open(t.Context(), service.StackConfig{Store: streams.Config{Dir: t.TempDir(), LazySync: true}}))(t)
	t.Cleanup(func() { _ = stack.Close() })
	return &world{Log: New(stack.Store), t: t, stack: stack}
}

func must[T any](v T, err error) func(testing.TB) T {
	return func(t testing.TB) T {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
		return v
	}
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func all[T any](t testing.TB, items iter.Seq2[T, error]) (list []T) {
	t.Helper()
	for item, err := range items {
		check(t, err)
		list = append(list, item)
	}
	return list
}

func parse(t testing.TB, text string) *graph.Graph {
	t.Helper()
	return must(graph.Parse("test.yaml", []byte(text), graph.WithDeployed(func(string) (*graph.Graph, error) {
		return graph.Parse("approval.yaml", []byte(approval))
	})))(t)
}

func object(t testing.TB, text string) map[string]any {
	t.Helper()
	return must(events.ParseValue([]byte(text)))(t).(map[string]any)
}

func encoded(t testing.TB, v any) string {
	t.Helper()
	return string(must(events.Marshal(v))(t))
}

func wantJSON(t testing.TB, got any, want string) {
	t.Helper()
	canonical := func(text string) string { return encoded(t, must(events.ParseValue([]byte(text)))(t)) }
	if got, want := canonical(encoded(t, got)), canonical(want); got != want {
		t.Fatalf("got  %s\nwant %s", got, want)
	}
}

func wantMentions(t testing.TB, text string, words ...string) {
	t.Helper()
	for _, word := range words {
		if !strings.Contains(text, word) {
			t.Fatalf("want %q in: %s", word, text)
		}
	}
}

func wantError(t testing.TB, err error, words ...string) {
	t.Helper()
	if err == nil {
		t.Fatalf("want an error that mentions %q", words)
	}
	wantMentions(t, err.Error(), words...)
}

func (w *world) run(definition, thread, input string) *events.Result {
	w.t.Helper()
	request := service.RunRequest{Caller: alice, Graph: parse(w.t, definition), Thread: thread, Input: object(w.t, input), Wait: service.Attend}
	if definition == remote {
		request.Wait = service.Detach
	}
	return must(w.stack.Run(w.t.Context(), request))(w.t).Result
}

func (w *world) report(thread string) *events.Result {
	w.t.Helper()
	return w.run(report, thread, `{"topics": ["a", "b"]}`)
}

func (w *world) resume(thread string, answers ...any) *events.Result {
	w.t.Helper()
	request := service.ResumeRequest{Caller: service.Caller{Actor: "bob", Reason: "checked"}, Thread: thread, Wait: service.Attend}
	for _, answer := range answers {
		request.Answers = append(request.Answers, events.Answer{Value: answer})
	}
	return must(w.stack.Resume(w.t.Context(), request))(w.t).Result
}

// update edits the thread "t".
func (w *world) update(values string) {
	w.t.Helper()
	must(w.stack.Update(w.t.Context(), service.UpdateRequest{Caller: alice, Thread: "t", Values: object(w.t, values)}))(w.t)
}

func (w *world) rewind(thread string, step int) {
	w.t.Helper()
	must(w.stack.Rewind(w.t.Context(), alice, thread, step))(w.t)
}

func (w *world) delete(thread string) {
	w.t.Helper()
	must(w.stack.Delete(w.t.Context(), service.DeleteRequest{Caller: service.Caller{Actor: "carol"}, Thread: thread}))(w.t)
}

// publish sends writes as a worker would.
func (w *world) publish(thread string, writes ...string) {
	w.t.Helper()
	for _, write := range writes {
		check(w.t, w.stack.Store.PublishWrite(w.t.Context(), w.stack.Store.WriteSubject(events.KeyOf(thread)), []byte(write)))
	}
}

// ticket is that of the thread's first open task.
func (w *world) ticket(thread string) string {
	w.t.Helper()
	return must(w.reader.Open(w.t.Context(), thread))(w.t).Tasks()[0].Ticket
}

func (w *world) stored(thread string) []events.Event {
	w.t.Helper()
	return all(w.t, w.source.Read(w.t.Context(), events.KeyOf(thread), streams.Query{}))
}

// rebuild replaces a thread's events, as someone with the stream in their hands could.
func (w *world) rebuild(thread string, log []events.Event) {
	w.t.Helper()
	ctx, key := w.t.Context(), events.KeyOf(thread)
	if old := w.stored(thread); len(old) > 0 {
		check(w.t, w.stack.Store.Purge(ctx, key, old[len(old)-1].Seq+1, false))
	}
	var head uint64
	for _, e := range log {
		if e.Write {
			must(w.stack.Store.Append(ctx, key, [][]byte{e.Data}))(w.t)
		} else {
			head = must(w.stack.Store.Commit(ctx, key, streams.Commit{Expect: head, Record: e.Data}))(w.t)
		}
	}
}

// purge removes the messages of the data stream whose subjects hold a word.
func (w *world) purge(word string) {
	w.t.Helper()
	purgeMatching(w.t, w.stack.Store, "FG_DATA", word)
}

func (w *world) verify(request VerifyRequest) *Report {
	w.t.Helper()
	return must(w.Verify(w.t.Context(), request))(w.t)
}

func (w *world) heads() []Summary {
	w.t.Helper()
	return all(w.t, w.Threads(w.t.Context(), Filter{}))
}

func (w *world) export(thread string) string {
	w.t.Helper()
	var out bytes.Buffer
	must(w.Export(w.t.Context(), &out, thread))(w.t)
	return out.String()
}

func readFile(text string) (*File, error) { return ReadFile("t.jsonl", strings.NewReader(text)) }

func purgeMatching(t testing.TB, store *streams.Store, name, word string) {
	t.Helper()
	stream := must(store.JetStream().Stream(t.Context(), name))(t)
	purged := 0
	for subject := range must(stream.Info(t.Context(), jetstream.WithSubjectFilter(">")))(t).State.Subjects {
		if strings.Contains(subject, word) {
			check(t, stream.Purge(t.Context(), jetstream.WithPurgeSubject(subject)))
			purged++
		}
	}
	if purged == 0 {
		t.Fatalf("no subject of %s holds %q", name, word)
	}
}
