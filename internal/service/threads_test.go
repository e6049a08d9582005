package service_test

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"strings"
	"testing"

	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/fold"
	"github.com/foldgraph/foldgraph/graph"
	"github.com/foldgraph/foldgraph/internal/history"
	"github.com/foldgraph/foldgraph/internal/natstest"
	"github.com/foldgraph/foldgraph/internal/ops"
	"github.com/foldgraph/foldgraph/internal/service"
	"github.com/foldgraph/foldgraph/nodes"
	"github.com/foldgraph/foldgraph/streams"
)

func fastAndSlow(t *testing.T) (*rig, chan struct{}, <-chan ended) {
	gate := make(chan struct{})
	r := newRig(t, parallel("fast", "slow"), map[string]nodes.Func{"fast": logs, "slow": func(ctx context.Context, call *nodes.Attempt) (*events.Write, error) {
		call.Emit("a chunk")
		return gated(gate)(ctx, call)
	}})
	done := r.background(r.Engine, r.request("t", `{}`, ops.UntilStopped))
	r.awaitKept("t", 1)
	r.await("the slow task", func() bool { return r.count("slow") == 1 })
	return r, gate, done
}

func TestCancelFromAnotherProcessKeepsFinishedTasks(t *testing.T) {
	r, gate, done := fastAndSlow(t)
	r.expect(r.must(r.another().Cancel(t.Context(), ops.CancelRequest{Thread: "t"})), events.Cancelled, `{'log':[]}`)
	r.expect(r.join(done), events.Cancelled, `{'log':[]}`)
	r.restart()
	close(gate)
	r.expect(r.resume("t"), events.Done, `{'log':['fast','slow']}`)
	r.ran(map[string]int{"fast": 1, "slow": 2})
}

func TestCancelWinsAgainstALoopThatNeverRests(t *testing.T) {
	r := newRig(t, `'max_steps':100000000,'state':{},'nodes':{'a':{'script':'None'}},'edges':[{'from':'START','to':'a'},{'from':'a','to':'a'}]`, nil)
	done := r.background(r.Engine, r.request("t", `{}`, ops.UntilStopped))
	r.await("the loop", func() bool { return r.load("t").Header().Step > 100 })
	cancelled := r.must(r.another().Cancel(t.Context(), ops.CancelRequest{Thread: "t"}))
	if got := r.join(done); got.Status != events.Cancelled || got.Head != cancelled.Head {
		t.Errorf("got %s", text(got.Result))
	}
}

func TestACrashedRunIsResumedOrDropped(t *testing.T) {
	for input, want := range map[string]int{"": 1, `{}`: 2} {
		t.Run(input, func(t *testing.T) {
			r, gate, done := fastAndSlow(t)
			r.restart()
			if end := <-done; !errors.Is(end.err, service.ErrClosed) {
				t.Fatalf("the crashed call gave %v", end.err)
			}
			close(gate)
			outcome := r.run("t", input)
			r.expect(outcome, events.Done, `{'log':['fast','slow']}`)
			r.ran(map[string]int{"fast": want})
			if warned := len(outcome.Warnings) > 0; warned != (input != "") {
				t.Errorf("the warnings are %q", outcome.Warnings)
			}
		})
	}
}

func TestABusyThreadQueuesRunsInOrderOrRejectsThem(t *testing.T) {
	r, gate, first := fastAndSlow(t)
	other := r.another()
	rejected := r.request("t", `{}`, ops.UntilStopped)
	rejected.IfBusy = ops.Reject
	if _, err := other.Run(t.Context(), rejected); !errors.Is(err, ops.ErrBusy) {
		t.Errorf("reject gave %v", err)
	}
	if _, err := other.Update(t.Context(), ops.UpdateRequest{Thread: "t"}); !errors.Is(err, ops.ErrBusy) {
		t.Errorf("update gave %v", err)
	}
	withdrawn := r.must(other.Run(t.Context(), r.request("t", `{'log':['never']}`, ops.Detach)))
	r.must(other.Cancel(t.Context(), ops.CancelRequest{Thread: "t", Run: withdrawn.Call}))
	var queued []<-chan ended
	for i := range 3 {
		queued = append(queued, r.background(r.another(), r.request("t", fmt.Sprintf(`{'log':[%d]}`, i), ops.UntilStopped)))
		r.await("the run to be queued", func() bool { return r.load("t").Header().Queued == i+1 })
	}
	close(gate)
	log := `'fast','slow'`
	r.expect(r.join(first), events.Done, `{'log':[`+log+`]}`)
	for i, done := range queued {
		log += fmt.Sprintf(`,%d,'fast','slow'`, i)
		r.expect(r.join(done), events.Done, `{'log':[`+log+`]}`)
	}
	r.ran(map[string]int{"fast": 4, "slow": 4})
}

func TestADetachedRunIsNotLostAndARepeatedRequestActsOnce(t *testing.T) {
	r := newRig(t, parallel("a"), map[string]nodes.Func{"a": logs})
	request := r.request("t", `{'log':[1]}`, ops.Detach)
	request.Origin.Request = "once"
	r.expect(r.must(r.Engine.Run(t.Context(), request)), events.Running, `{'log':[1]}`)
	r.restart()
	r.expect(r.run("t", `{'log':[2]}`), events.Done, `{'log':[1,'a',2,'a']}`)
	request.Wait = ops.UntilStopped
	r.expect(r.must(r.Engine.Run(t.Context(), request)), events.Done, `{'log':[1,'a']}`)
	r.ran(map[string]int{"a": 2})
}

func TestAResumeDrivesTheRunsThatWereLeftInTheQueue(t *testing.T) {
	r := newRig(t, parallel("a"), map[string]nodes.Func{"a": logs})
	detach := func(thread, input string) *ops.Outcome {
		return r.must(r.Engine.Run(t.Context(), r.request(thread, input, ops.Detach)))
	}
	for _, thread := range []string{"running", "done"} {
		first := detach(thread, `{'log':[1]}`)
		detach(thread, `{'log':[2]}`)
		detach(thread, `{'log':[3]}`)
		if thread == "done" {
			r.must(r.Await(t.Context(), ops.AwaitRequest{Thread: thread, Call: first.Call}))
		}
		r.restart()
		r.expect(r.resume(thread), events.Done, `{'log':[1,'a',2,'a',3,'a']}`)
	}
}

func TestAResumeStopsAtTheRunThatFailsOrIsLeft(t *testing.T) {
	for status, node := range map[events.Status]nodes.Func{events.Failed: failsOnce, events.Cancelled: gated(nil)} {
		t.Run(string(status), func(t *testing.T) {
			r := newRig(t, parallel("a"), map[string]nodes.Func{"a": node})
			for _, input := range []string{`{'log':[1]}`, `{'log':[2]}`} {
				r.must(r.Engine.Run(t.Context(), r.request("t", input, ops.Detach)))
			}
			ctx, leave := context.WithCancel(t.Context())
			defer leave()
			if status == events.Cancelled {
				go func() {
					r.await("the task", func() bool { return r.count("a") == 1 })
					leave()
				}()
			}
			outcome, err := r.Resume(ctx, ops.ResumeRequest{Thread: "t", Wait: ops.UntilStoppedOrCancel})
			if !errors.Is(err, ctx.Err()) || outcome == nil || len(outcome.Queued) != 1 {
				t.Fatalf("got %+v, %v", outcome, err)
			}
			r.expect(outcome, status, `{'log':[1]}`)
		})
	}
}

func TestAFailedStartIsTriedAgainOnlyWithItsGoCode(t *testing.T) {
	r := newRig(t, parallel("a"), map[string]nodes.Func{"a": logs})
	r.run("t", "")
	routers := map[string]func(events.State) (events.Targets, error){"broken": func(events.State) (events.Targets, error) { return nil, errors.New("broken") }}
	broken, err := graph.Define(object(`{'name':'test','code_version':'1',`+logState+`'nodes':{'a':{'func':'a'}},'edges':[{'from':'START','to':['a'],'route':{'func':'broken'}}]}`), graph.Code{Routers: routers})
	if err != nil {
		t.Fatal(err)
	}
	r.register(r.Engine, broken)
	r.expect(r.must(r.Engine.Run(t.Context(), ops.RunRequest{Graph: broken, Thread: "t", Wait: ops.UntilStopped})), events.Failed, `{'log':['a']}`)
	r.must(r.Migrate(t.Context(), ops.MigrateRequest{Thread: "t", Graph: broken}))
	if _, err := r.another().Resume(t.Context(), ops.ResumeRequest{Thread: "t"}); err == nil || !strings.Contains(err.Error(), "needs the Go code") {
		t.Errorf("got %v", err)
	}
}

func TestARunThatResumesWarnsOfAnotherContext(t *testing.T) {
	r := newRig(t, parallel("ask"), map[string]nodes.Func{"ask": asks})
	for i, context := range []string{`{'user':1}`, `{'user':1}`, `{'user':2}`} {
		request := r.request("t", "", ops.UntilStopped)
		request.Context = object(context)
		if got := r.must(r.Engine.Run(t.Context(), request)).Warnings; len(got) != i/2 {
			t.Errorf("run %d warns %q", i, got)
		}
	}
}

func TestACallerWhoLeavesCancelsItsRun(t *testing.T) {
	r := newRig(t, parallel("slow"), map[string]nodes.Func{"slow": gated(nil)})
	ctx, leave := context.WithCancel(t.Context())
	go func() {
		r.await("the task", func() bool { return r.count("slow") == 1 })
		leave()
	}()
	outcome, err := r.Engine.Run(ctx, r.request("t", "", ops.UntilStoppedOrCancel))
	if !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
	r.expect(outcome, events.Cancelled, `{'log':[]}`)
	r.await("the actor to end", func() bool { return r.Backend().Runner.Active() == 0 })
}

func TestForksGoTheirOwnWays(t *testing.T) {
	r := newRig(t, parallel("ask"), map[string]nodes.Func{"ask": asks})
	r.run("t", `{'log':['in1']}`)
	r.resume("t", events.Answer{Value: "first"})
	asked := r.run("t", `{'log':['in2']}`)
	for _, answer := range []string{"yes", "no"} {
		r.must(r.Fork(t.Context(), ops.ForkRequest{Thread: "t", Step: 0, To: answer}))
		again := r.resume(answer)
		if again.Interrupts[0].ID == asked.Interrupts[0].ID {
			t.Error("a fork asks with its parent's ID")
		}
		r.expect(r.resume(answer, events.Answer{Value: answer}), events.Done, `{'log':['in1','`+answer+`']}`)
	}
	r.must(r.Fork(t.Context(), ops.ForkRequest{Thread: "t", Step: 1, To: "later"}))
	r.must(r.Update(t.Context(), ops.UpdateRequest{Thread: "later", Values: object(`{'log':['edit']}`)}))
	if _, err := r.Fork(t.Context(), ops.ForkRequest{Thread: "t", Step: 0, To: "later"}); !errors.Is(err, ops.ErrExists) {
		t.Errorf("a fork onto a thread: %v", err)
	}
	r.restart()
	r.expect(r.resume("t"), events.Interrupted, `{'log':['in1','first','in2']}`)
	if _, err := r.DeleteThread(t.Context(), ops.DeleteRequest{Thread: "t"}); err != nil {
		t.Fatal(err)
	}
	r.expect(r.run("later", `{'log':['in3']}`), events.Interrupted, `{'log':['in1','first','edit','in3']}`)
}

func TestALateWriteDoesNotBringAThreadBack(t *testing.T) {
	r, gate, done := fastAndSlow(t)
	key, late := events.KeyOf("t"), r.load("t").Tasks()[1].Ticket
	if _, err := r.another().DeleteThread(t.Context(), ops.DeleteRequest{Thread: "t"}); err != nil {
		t.Fatal(err)
	}
	if end := <-done; !errors.Is(end.err, history.ErrNoThread) {
		t.Errorf("the run gave %v", end.err)
	}
	close(gate)
	write := [][]byte{[]byte(`{"ticket":"` + late + `","update":{"log":["late"]}}`)}
	if _, err := r.store.Append(t.Context(), key, write); err != nil {
		t.Fatal(err)
	}
	if _, err := r.Backend().Runner.Wake(t.Context(), key, false); err != nil {
		t.Fatal(err)
	}
	for event, err := range r.store.Read(t.Context(), key, streams.Query{}) {
		if err != nil || !strings.Contains(string(event.Data), `"type":"delete"`) {
			t.Errorf("%s is left, %v", event.Data, err)
		}
	}
	if _, err := r.State(t.Context(), ops.ThreadRequest{Thread: "t"}); !errors.Is(err, history.ErrNoThread) {
		t.Errorf("its state: %v", err)
	}
	r.must(r.Engine.Run(t.Context(), r.request("t", "", ops.Detach)))
	if _, err := r.store.Append(t.Context(), key, write); err != nil {
		t.Fatal(err)
	}
	r.expect(r.resume("t"), events.Done, `{'log':['fast','slow']}`)
}

func TestADamagedThreadIsRefusedAndCanBeDeleted(t *testing.T) {
	r := newRig(t, parallel("a"), map[string]nodes.Func{"a": logs})
	r.run("t", "")
	natstest.Eventually(t, "the actor, which holds the sound fold, to end", func() bool { return r.Backend().Runner.Active() == 0 })
	stream, err := r.store.JetStream().Stream(t.Context(), "FG_EVENTS")
	if err == nil {
		err = stream.DeleteMsg(t.Context(), 2)
	}
	if err != nil {
		t.Fatal(err)
	}
	if _, err := r.Engine.Run(t.Context(), r.request("t", "", ops.UntilStopped)); !errors.As(err, new(*fold.Fault)) {
		t.Errorf("a run on a thread that lacks a write: %v", err)
	}
	r.expect(r.run("other", ""), events.Done, `{'log':['a']}`)
	if _, err := r.DeleteThread(t.Context(), ops.DeleteRequest{Thread: "t"}); err != nil {
		t.Fatal(err)
	}
	r.expect(r.run("t", ""), events.Done, `{'log':['a']}`)
}

func TestAFunctionThatEndsItsGoroutineFailsItsTask(t *testing.T) {
	r := newRig(t, parallel("a"), map[string]nodes.Func{"a": func(context.Context, *nodes.Attempt) (*events.Write, error) {
		runtime.Goexit()
		return nil, nil
	}})
	if outcome := r.run("t", ""); outcome.Status != events.Failed || !strings.Contains(outcome.Error.Message, "ended its goroutine") {
		t.Errorf("got %+v", outcome.Result)
	}
}
