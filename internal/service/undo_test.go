package service_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"

	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/fold"
	"github.com/foldgraph/foldgraph/graph"
	"github.com/foldgraph/foldgraph/internal/audit"
	"github.com/foldgraph/foldgraph/internal/ops"
	"github.com/foldgraph/foldgraph/nodes"
)

// vendor answers each path with the status that is set for it, once any gate for it is open.
type vendor struct {
	*rig
	url string

	mutex    sync.Mutex
	answered []string // the paths
	arrived  map[string]int
	keys     map[string]string
	bodies   map[string]string
	statuses map[string]int
	gates    map[string]chan struct{}
}

// newVendor takes a graph in which @x stands for an HTTP node's call of the path x.
func newVendor(t *testing.T, yaml string) *vendor {
	v := &vendor{
		arrived: map[string]int{}, keys: map[string]string{}, bodies: map[string]string{},
		statuses: map[string]int{}, gates: map[string]chan struct{}{},
	}
	v.rig = newRig(t, parallel("none"), nil)
	server := httptest.NewServer(v)
	t.Cleanup(server.Close)
	v.url = server.URL
	v.graph = v.parse(yaml)
	return v
}

func (v *vendor) parse(yaml string) *graph.Graph {
	words := strings.Split(yaml, "@")
	for i, word := range words[1:] {
		end := strings.IndexAny(word, ",}")
		words[i+1] = fmt.Sprintf(`http: {url: "%s/%s"}%s`, v.url, word[:end], word[end:])
	}
	g, err := graph.Parse("test.yaml", []byte("name: test\nstate: {log: {reducer: append}}"+strings.Join(words, "")))
	if err != nil {
		v.Fatal(err)
	}
	return g
}

func (v *vendor) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	path := r.URL.Path[1:]
	body, _ := io.ReadAll(r.Body)
	v.mutex.Lock()
	v.arrived[path]++
	v.keys[path], v.bodies[path] = r.Header.Get("Idempotency-Key"), string(body)
	gate := v.gates[path]
	v.mutex.Unlock()
	if gate != nil {
		select {
		case <-gate:
		case <-r.Context().Done():
			return
		}
	}
	v.mutex.Lock()
	defer v.mutex.Unlock()
	v.answered = append(v.answered, path)
	w.WriteHeader(max(v.statuses[path], http.StatusOK))
	fmt.Fprintf(w, `{"log": [%q]}`, path)
}

func (v *vendor) answer(path string, status int) {
	v.mutex.Lock()
	defer v.mutex.Unlock()
	v.statuses[path] = status
}

func (v *vendor) hold(path string) (release func()) {
	v.mutex.Lock()
	defer v.mutex.Unlock()
	gate := make(chan struct{})
	v.gates[path] = gate
	return func() { close(gate) }
}

func (v *vendor) awaitArrival(path string) {
	v.await("a call of "+path, func() bool {
		v.mutex.Lock()
		defer v.mutex.Unlock()
		return v.arrived[path] > 0
	})
}

// saw checks the calls that were answered, and that the whole store verifies.
func (v *vendor) saw(want string) {
	v.Helper()
	v.mutex.Lock()
	got := strings.Join(v.answered, " ")
	v.mutex.Unlock()
	if got != want {
		v.Fatalf("the vendor answered %q, want %q", got, want)
	}
	report, err := audit.Verify(v.Context(), v.store, audit.VerifyRequest{})
	if err != nil || !report.OK {
		v.Fatalf("verify: %v %s", err, text(report))
	}
}

func (v *vendor) cancel(thread string, mode ops.UndoMode, wait ops.Wait) *ops.Outcome {
	v.Helper()
	by := ops.Caller{Actor: "ann", Reason: "withdrawn"}
	return v.must(v.Cancel(v.Context(), ops.CancelRequest{Caller: by, Thread: thread, Undo: mode, Wait: wait}))
}

func (v *vendor) refusesResume(thread string) {
	v.Helper()
	if _, err := v.Resume(v.Context(), ops.ResumeRequest{Thread: thread}); !errors.Is(err, fold.ErrUndone) {
		v.Fatalf("a resume gives %v", err)
	}
	_, err := v.load(thread).Signal(fold.Stamp{ID: events.NewID()}, events.Signal{Name: "late"})
	if err == nil || !strings.Contains(err.Error(), "no run can take") {
		v.Fatalf("a signal gives %v", err)
	}
}

const payAndBook = `
nodes:
  reserve: {@reserve, undo: release}
  pay: {@pay, key: '"pay-1"', undo: refund}
  book: {@book}
  release: {@release}
  refund: {@refund}
edges: [{from: START, to: reserve}, {from: reserve, to: pay}, {from: pay, to: book}]`

func TestAnUndoAwaitsThePaymentInFlight(t *testing.T) {
	v := newVendor(t, payAndBook)
	release := v.hold("pay")
	done := v.background(v.another(), v.request("t", `{}`, ops.UntilStopped))
	v.awaitArrival("pay")
	if got := v.cancel("t", ops.Undo, ops.Detach); got.Status != events.Running || !got.Undoing {
		t.Fatalf("the cancel gives %s", text(got.Result))
	}
	if v.cancel("t", ops.Undo, ops.UntilStopped).Changed || v.cancel("t", ops.OnlyStop, ops.Detach).Changed {
		t.Error("another cancel has changed the thread")
	}
	if _, err := v.Update(t.Context(), ops.UpdateRequest{Thread: "t", Values: object(`{}`)}); !errors.Is(err, ops.ErrBusy) {
		t.Errorf("an update gives %v", err)
	}
	release()
	v.expect(v.join(done), events.Cancelled, `{'log':['reserve','refund','release']}`)
	v.saw("reserve pay refund release")
	const sees = `{"cause":{"actor":"ann","code":"cancelled","message":"withdrawn"},"input":null,"key":"pay-1",` +
		`"state":{"log":["reserve"]},"update":{"log":["pay"]}}`
	if v.keys["refund"] != "undo-pay-1" || v.bodies["refund"] != sees || v.keys["release"] != "undo-"+v.keys["reserve"] {
		t.Errorf("the keys are %v, and the refund saw %s", v.keys, v.bodies["refund"])
	}
	v.refusesResume("t")
}

func TestOnlyARefusedTaskIsNotUndone(t *testing.T) {
	for status, want := range map[int]string{402: "", 429: "", 408: " refund", 409: " refund", 500: " refund"} {
		t.Run(fmt.Sprint(status), func(t *testing.T) {
			v := newVendor(t, strings.Replace(payAndBook, "undo: refund", "undo: refund, on_error: ABORT", 1))
			v.answer("pay", status)
			if got := v.run("t", `{}`); got.Status != events.Failed || got.Error.Code != events.Aborted {
				t.Fatalf("the run gives %s", text(got.Result))
			}
			v.saw("reserve pay" + want + " release")
			v.refusesResume("t")
		})
	}
}

func TestWithNothingToUndoACancelledRunResumes(t *testing.T) {
	v := newVendor(t, `
nodes: {pay: {@pay, undo: refund}, refund: {@refund}}
edges: [{from: START, to: pay}]`)
	v.answer("pay", http.StatusPaymentRequired)
	release := v.hold("pay")
	done := v.background(v.Engine, v.request("t", `{}`, ops.UntilStopped))
	v.awaitArrival("pay")
	v.cancel("t", ops.Undo, ops.Detach)
	release()
	v.expect(v.join(done), events.Cancelled, `{'log':[]}`)
	v.answer("pay", http.StatusOK)
	v.resume("t") // it finds the refusal
	v.expect(v.resume("t"), events.Done, `{'log':['pay']}`)
	v.saw("pay pay")
}

func TestATaskThatWasHeldBackIsNotUndone(t *testing.T) {
	v := newVendor(t, `
nodes: {pay: {@pay, concurrency: 1, undo: refund}, refund: {@refund}}
edges: [{from: START, to: [pay], route: '[Send("pay", n) for n in [1, 2, 3]]'}]`)
	release := v.hold("pay")
	done := v.background(v.Engine, v.request("t", `{}`, ops.UntilStopped))
	v.awaitArrival("pay")
	v.cancel("t", ops.Undo, ops.Detach)
	release()
	v.join(done)
	v.saw("pay refund")
}

func TestWhatIsOwedSurvivesEditsButNoFork(t *testing.T) {
	v := newVendor(t, payAndBook)
	v.answer("book", http.StatusBadGateway)
	v.run("t", `{}`)
	v.must(v.Fork(t.Context(), ops.ForkRequest{Thread: "t", Step: 2, To: "what-if"}))
	v.resume("what-if")
	if v.cancel("what-if", ops.Undo, ops.UntilStopped).Undone {
		t.Error("a fork was undone")
	}
	v.must(v.Update(t.Context(), ops.UpdateRequest{Thread: "t", Values: object(`{'log':['edit']}`)}))
	v.must(v.Rewind(t.Context(), ops.StepRequest{Thread: "t", Step: 0}))
	forgets := v.parse(strings.Replace(payAndBook, ", undo: refund", "", 1))
	if _, err := v.Migrate(t.Context(), ops.MigrateRequest{Thread: "t", Graph: forgets}); !errors.Is(err, fold.ErrRefused) {
		t.Errorf("a migration that drops the undo gives %v", err)
	}
	renamed := v.parse(strings.NewReplacer(" pay:", " charge:", ": pay", ": charge", "@refund", "@reverse").Replace(payAndBook))
	v.must(v.Migrate(t.Context(), ops.MigrateRequest{Thread: "t", Graph: renamed, Renames: map[string]string{"pay": "charge"}}))
	v.cancel("t", ops.NoUndo, ops.UntilStopped)
	v.restart()
	undone := v.cancel("t", ops.Undo, ops.UntilStopped)
	v.expect(undone, events.Cancelled, `{'log':['reverse','release']}`)

	v.must(v.Fork(t.Context(), ops.ForkRequest{Thread: "t", Step: undone.Step - 2, To: "mid-undo"}))
	v.resume("mid-undo")
	v.saw("reserve pay book book reverse release")
	if trial, err := audit.Try(t.Context(), v.Backend().Runner.Reader(), renamed, "mid-undo"); err != nil || trial.Same {
		t.Errorf("the trial of a graph that lacks a node gives %s, %v", text(trial), err)
	}
}

func TestAFailedUndoGoesOnOrIsGivenUp(t *testing.T) {
	v := newVendor(t, payAndBook)
	v.answer("book", http.StatusBadGateway)
	v.answer("refund", http.StatusBadGateway)
	v.run("t", `{}`)
	if got := v.must(v.Engine.Run(t.Context(), v.request("t", `{}`, ops.Detach))); len(got.Queued) != 1 {
		t.Fatalf("a new run does not wait behind a failed one that owes: %s", text(got.Result))
	}
	v.expect(v.cancel("t", ops.Undo, ops.UntilStopped), events.Failed, `{'log':['reserve','pay']}`)
	mended := v.parse(strings.Replace(payAndBook, "@refund", "@reverse", 1))
	v.must(v.Migrate(t.Context(), ops.MigrateRequest{Thread: "t", Graph: mended}))
	v.answer("release", http.StatusBadGateway)
	v.expect(v.resume("t"), events.Failed, `{'log':['reserve','pay','reverse']}`)
	v.saw("reserve pay book refund reverse release")
	left := v.cancel("t", ops.NoUndo, ops.UntilStopped)
	if warnings := text(left.Warnings); !left.Undone || !strings.Contains(warnings, `not undone: \"reserve\"`) {
		t.Errorf("giving up gives %s", text(left.Result))
	}
	if trial, err := audit.Try(t.Context(), v.Backend().Runner.Reader(), mended, "t"); err != nil || !trial.Same {
		t.Errorf("the trial gives %s, %v", text(trial), err)
	}
}

func TestRollbackUndoesAndInterruptDoesNot(t *testing.T) {
	for ifBusy, want := range map[ops.IfBusy]string{ops.Rollback: "pay refund", ops.Interrupt: "pay"} {
		t.Run(want, func(t *testing.T) {
			v := newVendor(t, `
nodes: {pay: {@pay, undo: refund}, nap: {sleep: 1h}, refund: {@refund}}
edges: [{from: START, to: [pay, END], route: 'END if "second" in state["log"] else "pay"'}, {from: pay, to: nap}]`)
			first := v.background(v.Engine, v.request("t", `{'log':['first']}`, ops.UntilStopped))
			v.await("the payment", func() bool { return v.load("t").Header().Step == 1 })
			second := v.request("t", `{'log':['second']}`, ops.UntilStopped)
			second.IfBusy = ifBusy
			values := map[ops.IfBusy]string{ops.Rollback: `{'log':['second']}`, ops.Interrupt: `{'log':['first','pay','second']}`}
			v.expect(v.must(v.Engine.Run(t.Context(), second)), events.Done, values[ifBusy])
			if got := v.join(first); got.Status != events.Cancelled {
				t.Errorf("the first run is %s", got.Status)
			}
			v.saw(want)
		})
	}
}

func TestSubgraphsUndoInTheirPlace(t *testing.T) {
	for _, serves := range []bool{false, true} {
		t.Run(fmt.Sprint("serves=", serves), func(t *testing.T) {
			v := newVendor(t, `
nodes:
  a: {@a, undo: una}
  finished:
    graph:
      state: {log: {reducer: append}}
      nodes: {b: {@b, undo: unb}, unb: {@unb}}
      edges: [{from: START, to: b}]
  c: {@c, undo: unc}
  open:
    graph:
      nodes:
        inner:
          graph:
            nodes: {d: {@d, response: None, undo: und}, und: {@und, response: None}, never: {@never}}
            edges: [{from: START, to: d}, {from: d, to: never}]
      edges: [{from: START, to: inner}]
  una: {@una}
  unc: {@unc}
edges: [{from: START, to: a}, {from: a, to: finished}, {from: finished, to: c}, {from: c, to: open}]`)
			if serves {
				v.Backend().Runner.Serve()
			}
			release := v.hold("d")
			done := v.background(v.Engine, v.request("t", `{}`, ops.UntilStopped))
			v.awaitArrival("d")
			open := v.load("t").Tasks()[0].Child.Thread("t")
			inner := v.load(open).Tasks()[0].Child.Thread(open)
			v.cancel("t", ops.Undo, ops.Detach)
			v.await("the halt of the subgraph", func() bool { return v.load(inner).Halted() })
			release()
			v.expect(v.join(done), events.Cancelled, `{'log':['a','b','c','unc','unb','una']}`)
			v.must(v.Fork(t.Context(), ops.ForkRequest{Thread: "t", Step: 3, To: "what-if"}))
			v.cancel("what-if", ops.Undo, ops.UntilStopped)
			v.saw("a b c d und unc unb una")
		})
	}
}

func TestASubgraphsAbortUndoesOnlyItself(t *testing.T) {
	v := newVendor(t, `
nodes:
  a: {@a, undo: una}
  child:
    retry: {attempts: 3, backoff: 1ms}
    graph:
      state: {log: {reducer: append}}
      nodes: {b: {@b, undo: unb}, unb: {@unb}}
      edges: [{from: START, to: b}, {from: b, to: ABORT}]
  una:
    graph:
      state: {key: {}, log: {reducer: append}}
      nodes: {call: {@una}}
      edges: [{from: START, to: call}]
edges: [{from: START, to: a}, {from: a, to: child}]`)
	got := v.run("t", `{}`)
	if got.Status != events.Failed || got.Error.Code != events.Aborted || got.Undone || v.load("t").Tasks()[0].Failures != 1 {
		t.Fatalf("the run gives %s", text(got.Result))
	}
	v.saw("a b unb")
	v.expect(v.cancel("t", ops.Undo, ops.UntilStopped), events.Cancelled, `{'log':['a','una']}`)
	v.saw("a b unb una")
}

func TestASubgraphThatIsStoppedInItsAbortNamesWhatIsLeft(t *testing.T) {
	v := newVendor(t, `
nodes:
  fast: {@fast}
  child:
    graph:
      state: {log: {reducer: append}}
      nodes: {b: {@b, undo: unb}, unb: {@unb}}
      edges: [{from: START, to: b}, {from: b, to: ABORT}]
edges: [{from: START, to: [child, fast]}, {from: [child, fast], to: END, wait: any}]`)
	v.hold("unb")
	release := v.hold("fast")
	done := v.background(v.Engine, v.request("t", `{}`, ops.UntilStopped))
	v.awaitArrival("unb")
	child := v.load("t").Tasks()[0].Child.Thread("t")
	release()
	got := v.join(done)
	if got.Status != events.Done || !strings.Contains(strings.Join(got.Warnings, " "), child) {
		t.Fatalf("the run gives %s", text(got.Result))
	}
	v.await("the subgraph's stop", func() bool { return v.load(child).Header().Status == events.Cancelled })
	if left := v.load(child).Record().Warnings; !strings.Contains(strings.Join(left, " "), `not undone yet: "b"`) {
		t.Errorf("the subgraph warns %q", left)
	}
	v.saw("b fast")
}

func TestASubgraphThatTimesOutInItsAbortIsNamed(t *testing.T) {
	v := newVendor(t, `
nodes:
  note: {@note}
  child:
    timeout: 200ms
    on_error: note
    graph:
      state: {log: {reducer: append}}
      nodes: {b: {@b, undo: unb}, unb: {@unb}}
      edges: [{from: START, to: b}, {from: b, to: ABORT}]
edges: [{from: START, to: child}]`)
	v.hold("unb")
	got := v.run("t", `{}`)
	if got.Status != events.Done || !strings.Contains(strings.Join(got.Warnings, " "), `left: "t/child:`) {
		t.Fatalf("the run gives %s", text(got.Result))
	}
}

func TestALoserOfARaceIsUndone(t *testing.T) {
	v := newVendor(t, `
nodes: {slow: {@slow, undo: unslow}, fast: {@fast, undo: unfast}, unslow: {@unslow}, unfast: {@unfast}}
edges: [{from: START, to: [slow, fast]}, {from: [slow, fast], to: ABORT, wait: any}]`)
	v.hold("slow")
	release := v.hold("fast")
	done := v.background(v.Engine, v.request("t", `{}`, ops.UntilStopped))
	v.awaitArrival("slow")
	release()
	v.expect(v.join(done), events.Failed, `{'log':['fast','unslow','unfast']}`)
	v.saw("fast unslow unfast")
}

func TestAnUndoAwaitsOnlyTheTasksThatWorkersHaveTaken(t *testing.T) {
	v := newVendor(t, `
nodes: {taken: {queue: busy, undo: refund}, waits: {queue: idle}, refund: {@refund}}
edges: [{from: START, to: [taken, waits]}]`)
	done := v.background(v.Engine, v.request("t", `{}`, ops.UntilStopped))
	took, finish := make(chan struct{}), make(chan struct{})
	v.work("busy", func() *events.Write {
		close(took)
		<-finish
		return &events.Write{Update: object(`{'log':['paid']}`)}
	})
	<-took
	queued := func(want int) func() bool {
		return func() bool {
			tickets, err := v.store.Queued(t.Context(), events.KeyOf("t"))
			return err == nil && len(tickets) == want
		}
	}
	v.await("both tasks", queued(2))
	v.cancel("t", ops.Undo, ops.Detach)
	v.await("the withdrawal of the idle task", queued(1))
	close(finish)
	v.join(done)
	v.saw("refund")
	if !strings.Contains(v.bodies["refund"], `"update":{"log":["paid"]}`) {
		t.Errorf("the refund saw %s", v.bodies["refund"])
	}
	if warnings := v.load("t").Result(0).Warnings; len(warnings) > 0 {
		t.Errorf("the undo gave up waiting: %v", warnings)
	}
}

func (v *vendor) work(queue string, do func() *events.Write) {
	var worker sync.WaitGroup
	v.Cleanup(worker.Wait)
	worker.Go(func() {
		handler := func(context.Context, *nodes.Job) (*events.Write, error) { return do(), nil }
		if err := nodes.Work(v.Context(), v.store, queue, handler, nodes.WorkOptions{}); err != nil {
			v.Error(err)
		}
	})
}
