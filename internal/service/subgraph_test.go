package service_test

import (
	"errors"
	"testing"

	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/fold"
	"github.com/foldgraph/foldgraph/internal/ops"
	"github.com/foldgraph/foldgraph/nodes"
	"github.com/foldgraph/foldgraph/streams"
)

// around is a graph that runs a subgraph, beside the given nodes.
func around(inner, others, starts string) string {
	return logState + `'nodes':{'sub':{'graph':{'name':'inner',` + inner + `}}` + others + `},'edges':[{'from':'START','to':['sub'` + starts + `]}]`
}

func (r *rig) statuses() map[events.Status]int {
	counts := map[events.Status]int{}
	for head, err := range r.store.Heads(r.Context()) {
		if err != nil {
			r.Fatal(err)
		}
		header, err := events.ParseHeader(head.Data)
		if err != nil {
			r.Fatal(err)
		}
		counts[header.Status]++
	}
	return counts
}

func TestASubgraphHandsOverOnlyItsWrites(t *testing.T) {
	r := newRig(t, `'state':{'log':{'reducer':'append'},'n':{'reducer':'sum','default':10},'x':{},'outer':{}},
		'nodes':{'sub':{'graph':{'name':'inner','state':{'log':{'reducer':'append'},'n':{'reducer':'sum','default':10},'x':{},'own':{}},
			'nodes':{'a':{'script':'{‹log›: [state[‹n›]], ‹n›: 1, ‹x›: 1, ‹own›: 1}'},'b':{'script':'{‹log›: [len(state[‹log›])], ‹x›: 2}'}},
			'edges':[{'from':'START','to':'a'},{'from':'a','to':'b'}]}}},
		'edges':[{'from':'START','to':'sub'}]`, nil)
	r.expect(r.run("t", `{'log':['in'],'outer':0}`), events.Done, `{'log':['in',10,2],'n':11,'outer':0,'x':2}`)
}

func TestAThreadsStateSaysWhatItsSubgraphsWaitFor(t *testing.T) {
	r := newRig(t, around(around(`'nodes':{'ship':{'queue':'nobody'}},'edges':[{'from':'START','to':'ship'}]`, "", ""), "", ""), nil)
	r.Backend().Runner.Serve()
	r.must(r.Engine.Run(t.Context(), r.request("t", `{}`, ops.Detach)))
	var waiting []events.Wait
	r.await("the innermost wait", func() bool {
		if result, err := r.State(t.Context(), ops.ThreadRequest{Thread: "t"}); err == nil {
			waiting = result.Waiting
		}
		return len(waiting) == 3
	})
	if own, inner := waiting[0], waiting[2]; own.Kind != "graph" || own.Thread != "" || inner.Name != "nobody" || r.load(inner.Thread).Header().Owner != waiting[1].Thread {
		t.Errorf("got %+v", waiting)
	}
}

func TestNestedInterruptsAreAnsweredByID(t *testing.T) {
	r := newRig(t, around(around(parallel("left", "right"), "", ""), "", ""), map[string]nodes.Func{"left": asks, "right": asks})
	both := r.run("t", "").Interrupts
	if len(both) != 2 || both[0].Node != "left" {
		t.Fatalf("the interrupts are %v", both)
	}
	if _, err := r.Resume(t.Context(), ops.ResumeRequest{Thread: "t", Answers: []events.Answer{{Value: 1.0}}}); !errors.Is(err, fold.ErrWrongCall) {
		t.Errorf("an answer with no ID: %v", err)
	}
	if left := r.resume("t", events.Answer{Interrupt: both[1].ID, Value: "R"}).Interrupts; text(left) != text(both[:1]) {
		t.Fatalf("still open: %v", left)
	}
	r.restart()
	r.expect(r.resume("t", events.Answer{Interrupt: both[0].ID, Value: "L"}), events.Done, `{'log':['L','R']}`)
	r.ran(map[string]int{"left": 2, "right": 2})
}

func TestASubgraphGoesOnAfterAFailureABreakpointACancelAndACrash(t *testing.T) {
	gate := make(chan struct{})
	r := newRig(t, around(logState+`'interrupt_before':['slow'],'nodes':{'ok':{'func':'ok'},'flaky':{'func':'flaky'},'slow':{'func':'slow'}},
		'edges':[{'from':'START','to':'ok'},{'from':'ok','to':'flaky'},{'from':'flaky','to':'slow'}]`, "", ""),
		map[string]nodes.Func{"ok": logs, "flaky": failsOnce, "slow": gated(gate)})
	r.expect(r.run("t", ""), events.Failed, `{'log':[]}`)
	r.expect(r.resume("t"), events.Interrupted, `{'log':[]}`)

	done := r.background(r.Engine, r.request("t", "", ops.UntilStopped))
	r.await("the slow task", func() bool { return r.count("slow") == 1 })
	r.must(r.another().Cancel(t.Context(), ops.CancelRequest{Thread: "t"}))
	r.expect(r.join(done), events.Cancelled, `{'log':[]}`)
	if got := r.statuses(); got[events.Cancelled] != 2 {
		t.Fatalf("after a cancel the threads are %v", got)
	}

	done = r.background(r.Engine, r.request("t", "", ops.UntilStopped))
	r.await("the slow task", func() bool { return r.count("slow") == 2 })
	r.restart()
	<-done
	close(gate)
	r.expect(r.resume("t"), events.Done, `{'log':['ok','flaky','slow']}`)
	r.ran(map[string]int{"ok": 1, "flaky": 2, "slow": 3})
}

func TestSubgraphsUnderSendAdvanceApart(t *testing.T) {
	gate := make(chan struct{})
	r := newRig(t, logState+`'nodes':{'sub':{'graph':{'name':'inner','state':{'log':{'reducer':'append'},'first':{}},
			'nodes':{'slow':{'func':'slow'},'fast':{'func':'fast'},'last':{'func':'last'}},
			'edges':[{'from':'START','to':['slow','fast'],'route':'state[‹first›]'},{'from':'slow','to':'last'},{'from':'fast','to':'last'}]}}},
		'edges':[{'from':'START','to':['sub'],'route':'[Send(‹sub›, {‹first›: n}) for n in [‹slow›, ‹fast›]]'}]`,
		map[string]nodes.Func{"slow": gated(gate), "fast": logs, "last": logs})
	done := r.background(r.Engine, r.request("t", "", ops.UntilStopped))
	r.awaitKept("t", 1)
	close(gate)
	r.expect(r.join(done), events.Done, `{'log':['slow','last','fast','last']}`)
}

func TestForkAndDeleteIncludeChildren(t *testing.T) {
	r := newRig(t, around(parallel("ok"), `,'flaky':{'func':'flaky'}`, `,'flaky'`), map[string]nodes.Func{"ok": logs, "flaky": failsOnce})
	r.expect(r.run("t", ""), events.Failed, `{'log':[]}`)
	if forked := r.must(r.Fork(t.Context(), ops.ForkRequest{Thread: "t", Step: 0, To: "in flight"})); len(forked.Warnings) != 1 {
		t.Errorf("the fork warns %q", forked.Warnings)
	}
	r.resume("in flight")
	r.expect(r.resume("in flight"), events.Done, `{'log':['flaky','ok']}`)
	r.resume("t")
	r.must(r.Fork(t.Context(), ops.ForkRequest{Thread: "t", Step: 1, To: "finished"}))
	if _, err := r.DeleteThread(t.Context(), ops.DeleteRequest{Thread: "t"}); err != nil {
		t.Fatal(err)
	}
	if got := r.statuses(); got[events.Done] != 4 || got[events.Deleted] != 2 {
		t.Errorf("the threads are %v, want two forks and a deleted thread, with a child each", got)
	}
}

func TestASubgraphThatAnEditAbandonsIsNamedAndStaysCancelledInAFork(t *testing.T) {
	r := newRig(t, around(parallel("ok", "ask"), "", ""), map[string]nodes.Func{"ok": logs, "ask": asks})
	r.expect(r.run("t", ""), events.Interrupted, `{'log':[]}`)
	if updated := r.must(r.Update(t.Context(), ops.UpdateRequest{Thread: "t", Values: object(`{}`)})); len(updated.Warnings) != 1 {
		t.Errorf("the update warns %q", updated.Warnings)
	}
	r.resume("t")
	done := r.resume("t", events.Answer{Value: "yes"})
	r.ran(map[string]int{"ok": 2})
	r.must(r.Fork(t.Context(), ops.ForkRequest{Thread: "t", Step: done.Step, To: "copy"}))
	if got := r.statuses(); got[events.Done] != 4 || got[events.Cancelled] != 2 {
		t.Errorf("the threads are %v, want two that are done, with a done and a cancelled child each", got)
	}
}

func TestAParkedSubgraphWakesItsOwner(t *testing.T) {
	r := newRig(t, around(logState+`'nodes':{'hear':{'signal':'go'}},'edges':[{'from':'START','to':'hear'}]`, "", ""), nil)
	r.Backend().Runner.Serve()
	r.must(r.Engine.Run(t.Context(), r.request("t", "", ops.Detach)))
	r.await("both threads to park", func() bool { return r.statuses()[events.Running] == 2 && r.Backend().Runner.Active() == 0 })
	parked := r.load("t")
	if _, err := r.Backend().Runner.Wake(t.Context(), parked.Key, true); err != nil || r.load("t").Head() != parked.Head() {
		t.Errorf("a wake-up with nothing to do left a %s record, and the error %v", r.load("t").Record().Type, err)
	}
	r.must(r.Signal(t.Context(), ops.SignalRequest{Thread: "t", Signal: events.Signal{Name: "go", Value: object(`{'log':['heard']}`)}}))
	r.await("the owner to finish", func() bool { return r.statuses()[events.Done] == 2 })
	r.expect(r.resume("t"), events.Done, `{'log':['heard']}`)
}

func TestASignalThatASubgraphDoesNotUseIsKept(t *testing.T) {
	r := newRig(t, logState+`'interrupt_before':['sub'],'nodes':{'after':{'signal':'go','timeout':'30s'},
		'sub':{'graph':{'name':'inner',`+logState+`'nodes':{'wait':{'signal':'go'}},'edges':[{'from':'START','to':'wait'}]}}},
		'edges':[{'from':'START','to':'sub'},{'from':'sub','to':'after'}]`, nil)
	r.run("t", "")
	for _, value := range []string{`{'log':[1]}`, `{'log':[2]}`} {
		r.must(r.Signal(t.Context(), ops.SignalRequest{Thread: "t", Signal: events.Signal{Name: "go", Value: object(value)}}))
	}
	r.expect(r.resume("t"), events.Done, `{'log':[1,2]}`)
}

func TestADeletionFencesASubgraphThatHasNotStarted(t *testing.T) {
	r := newRig(t, `'interrupt_before':['sub'],`+around(parallel("a"), "", ""), map[string]nodes.Func{"a": logs})
	r.run("t", "")
	var exported []events.Event
	for event, err := range r.store.Read(t.Context(), events.KeyOf("t"), streams.Query{}) {
		if err != nil {
			t.Fatal(err)
		}
		exported = append(exported, event)
	}
	if _, err := r.DeleteThread(t.Context(), ops.DeleteRequest{Thread: "t"}); err != nil {
		t.Fatal(err)
	}
	if got := r.statuses(); got[events.Deleted] != 2 {
		t.Fatalf("after the deletion the threads are %v", got)
	}

	tombstone, err := r.store.Head(t.Context(), events.KeyOf("t"))
	if err == nil {
		_, err = r.store.Copy(t.Context(), events.KeyOf("t"), tombstone.Seq, func(yield func(events.Event, error) bool) { yield(exported[0], nil) })
	}
	if err != nil {
		t.Fatal(err)
	}
	r.expect(r.resume("t"), events.Done, `{'log':['a']}`)
}

func TestANewUseOfAnIDFinishesTheDeletionOfItsSubgraphs(t *testing.T) {
	r := newRig(t, around(parallel("a"), "", ""), map[string]nodes.Func{"a": logs})
	r.run("t", "")
	thread := r.load("t")
	tombstone, err := thread.Delete(fold.Stamp{ID: "cut short"})
	if err == nil {
		_, err = r.store.Commit(t.Context(), thread.Key, streams.Commit{Expect: thread.RecordSeq, Record: tombstone.Data})
	}
	if err != nil {
		t.Fatal(err)
	}
	r.run("t", "")
	if got := r.statuses(); got[events.Deleted] != 1 || got[events.Done] != 2 {
		t.Fatalf("the threads are %v", got)
	}
}
