package service_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/fold"
	"github.com/foldgraph/foldgraph/internal/ops"
	"github.com/foldgraph/foldgraph/nodes"
)

func TestChunksOfACancelledTaskAreNoState(t *testing.T) {
	gate, emitted := make(chan struct{}), new(atomic.Int64)
	slow := func(ctx context.Context, call *nodes.Attempt) (*events.Write, error) {
		for range 3 {
			call.Emit("chunk")
			emitted.Add(1)
		}
		return gated(gate)(ctx, call)
	}
	r := newRig(t, parallel("fast", "slow"), map[string]nodes.Func{"fast": logs, "slow": slow})
	done := r.background(r.Engine, r.request("t", "", ops.UntilStopped))
	r.awaitKept("t", 1)
	r.await("three chunks", func() bool { return emitted.Load() == 3 })
	r.must(r.Cancel(t.Context(), ops.CancelRequest{Thread: "t"}))
	r.expect(r.join(done), events.Cancelled, `{'log':[]}`)
	r.restart()
	close(gate)
	r.expect(r.resume("t"), events.Done, `{'log':['fast','slow']}`)
	r.ran(map[string]int{"fast": 1, "slow": 2})
}

func TestAWriteToAnUndeclaredFieldChangesNothing(t *testing.T) {
	r := newRig(t, `'state':{'x':{}},'nodes':{'n':{'script':'{‹x›: 1, ‹ty› + ‹po›: 2}'}},'edges':[{'from':'START','to':'n'}]`, nil)
	outcome := r.run("t", `{'x':0}`)
	r.expect(outcome, events.Failed, `{'x':0}`)
	if !strings.Contains(outcome.Error.Message, "typo") {
		t.Errorf("the error is %v", outcome.Error)
	}
}

func TestLongIntegersAreExactThroughASnapshot(t *testing.T) {
	r := newRig(t, `'state':{'a':{'reducer':'sum'},'b':{'reducer':'sum'},'c':{'reducer':'sum'},'pad':{}},
		'nodes':{'add':{'script':'{‹a›: 1, ‹b›: 1, ‹c›: 1, ‹pad›: ‹x› * 8000 if state[‹a›] % 100 < 32 or state[‹a›] % 100 > 92 else None}'}},
		'edges':[{'from':'START','to':'add'},{'from':'add','to':['add','END'],'route':'‹add› if state[‹pad›] else END'}]`, nil)
	const want = `{'a':9007199254741033,'b':18446744073709551656,'c':-9223372036854775769,'pad':null}`
	r.expect(r.run("t", fmt.Sprintf(`{'a':%d,'b':18446744073709551616,'c':-9223372036854775809}`, int64(1<<53+1))), events.Done, want)
	if snapshot, err := r.store.Snapshot(t.Context(), events.KeyOf("t")); snapshot == nil {
		t.Fatalf("no snapshot was taken: %v", err)
	}
	r.restart()
	r.expect(r.resume("t"), events.Done, want)
}

func TestParallelQuestionsAreAnsweredOneAtATime(t *testing.T) {
	asksTwice := func(_ context.Context, call *nodes.Attempt) (*events.Write, error) {
		if asked := len(call.Task.Answers); asked < 2 {
			return &events.Write{Interrupt: events.Some(fmt.Sprint(call.Task.Node, asked+1))}, nil
		}
		return &events.Write{Update: map[string]any{"log": call.Task.Answers}}, nil
	}
	r := newRig(t, parallel("p", "q", "r"), map[string]nodes.Func{"p": asksTwice, "q": asksTwice, "r": logs})
	outcome, ids := r.run("t", ""), map[string]bool{}
	for _, want := range []string{`["p1","q1"]`, `["p2","q1"]`, `["q1"]`, `["q2"]`} {
		var open []any
		for _, interrupt := range outcome.Interrupts {
			open = append(open, interrupt.Value)
		}
		if text(open) != want {
			t.Fatalf("the open questions are %v, want %s", open, want)
		}
		first := outcome.Interrupts[0]
		ids[first.ID], outcome = true, r.resume("t", events.Answer{Interrupt: first.ID, Value: first.Value})
	}
	r.expect(outcome, events.Done, `{'log':['p1','p2','q1','q2','r']}`)
	r.ran(map[string]int{"p": 3, "q": 3, "r": 1})
	if len(ids) != 4 {
		t.Errorf("four questions had the IDs %v", ids)
	}
}

func TestTwoForksOfAWaitingCheckpointTakeTheirOwnAnswers(t *testing.T) {
	r := newRig(t, `'state':{'value':{}},'nodes':{'add':{'script':'{‹value›: state[‹value›] + (1 if interrupt(‹ok?›) else 0)}'}},
		'edges':[{'from':'START','to':'add'}]`, nil)
	waiting := r.run("t", `{'value':1}`)
	for _, fork := range []string{"yes", "no"} {
		r.must(r.Fork(t.Context(), ops.ForkRequest{Thread: "t", Step: waiting.Step, To: fork}))
		r.expect(r.resume(fork), events.Interrupted, `{'value':1}`)
	}
	r.resume("yes", events.Answer{Value: true})
	r.resume("no", events.Answer{Value: false})
	r.restart()
	r.expect(r.resume("yes"), events.Done, `{'value':2}`)
	r.expect(r.resume("no"), events.Done, `{'value':1}`)
	r.expect(r.resume("t"), events.Interrupted, `{'value':1}`)
}

func TestAMapOfInterruptIDsIsNeverOneAnswer(t *testing.T) {
	r := newRig(t, `'state':{'ok':{}},'nodes':{'ask':{'script':'{‹ok›: interrupt(‹ok?›)}'}},'edges':[{'from':'START','to':'ask'}]`, nil)
	first, second := r.run("a", "").Interrupts[0].ID, r.run("b", "").Interrupts[0].ID
	refusal := map[string]any{first: false}
	if _, err := r.Resume(t.Context(), ops.ResumeRequest{Thread: "b", Answers: []events.Answer{{Value: refusal}}}); !errors.Is(err, fold.ErrWrongCall) {
		t.Errorf("a map for another thread's interrupt: got %v", err)
	}
	r.expect(r.resume("a", events.Answer{Value: refusal}), events.Done, `{'ok':false}`)
	r.expect(r.resume("b", events.Answer{Interrupt: second, Value: refusal}), events.Done, `{'ok':{'`+first+`':false}}`)
}

func TestAnUpdateAsANodeWarnsThatItsGotoDoesNotRun(t *testing.T) {
	r := newRig(t, `'state':{'ok':{}},'nodes':{'ask':{'script':'Command(goto=interrupt(‹to?›))','goto':['publish']},'publish':{'script':'None'}},
		'edges':[{'from':'START','to':'ask'}]`, nil)
	r.run("t", "")
	outcome := r.must(r.Update(t.Context(), ops.UpdateRequest{Thread: "t", Values: object(`{'ok':true}`), AsNode: "ask"}))
	if r.expect(outcome, events.Done, `{'ok':true}`); !strings.Contains(text(outcome.Warnings), "not its goto") {
		t.Errorf("the warnings are %q", outcome.Warnings)
	}
}

func TestKeptResultsCountAsMemoryAfterOtherRecords(t *testing.T) {
	r := newRig(t, parallel("p", "q"), map[string]nodes.Func{"p": logs, "q": asks})
	r.run("t", "")
	thread := r.load("t").Thread
	_, before := thread.Memory()
	cancel, err := thread.Cancel(fold.Stamp{ID: events.NewID()})
	if err != nil {
		t.Fatal(err)
	}
	if _, after := cancel.Thread.Memory(); before == 0 || after != before {
		t.Errorf("the writes held %d bytes, and after a record %d", before, after)
	}
}
