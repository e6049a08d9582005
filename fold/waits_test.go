package fold_test

import (
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/fold"
)

const remote = `
	state: {x: {}, why: {}}
	nodes:
	  job: {queue: jobs, retry: {attempts: 3, backoff: 10s}, timeout: 1m, on_error: {to: undo, when: 'error["status"] == 402'}}
	  undo: {script: '{"why": [state["error"], state["state"]]}'}
	edges: [{from: START, to: job}]`

func (d *driver) only() *fold.Task {
	d.Helper()
	d.thread.ResetReady()
	tasks := d.ready()
	if len(tasks) != 1 {
		d.Fatalf("%d tasks are ready", len(tasks))
	}
	return tasks[0]
}

func (d *driver) answerTask(task *fold.Task, body string) fold.Verdict {
	return d.write(fmt.Sprintf(`{"ticket":%q,%s}`, task.Message.Ticket, body))
}

func TestOnlyTheFirstValidWriteForAnOpenTicketCounts(t *testing.T) {
	d := newDriver(t, remote)
	d.run(`{}`)
	first := d.only()
	d.answerTask(first, `"error":{"message":"down"}`)
	d.settle()
	d.now = d.thread.Due()
	second := d.only()
	for _, c := range [][2]fold.Verdict{
		{d.answerTask(first, `"update":{"x":"late"}`), fold.Late},
		{d.write(`{"ticket":"nobody's","update":{"x":"unknown"}}`), fold.Unknown},
		{d.write(`not JSON`), fold.Malformed},
		{d.answerTask(second, `"update":7`), fold.Malformed},
		{d.answerTask(second, `"update":{"x":"first"}`), fold.Accepted},
		{d.answerTask(second, `"update":{"x":"second"}`), fold.Duplicate},
	} {
		d.equal("the verdict", string(c[0]), string(c[1]))
	}
	d.expect(d.settle(), "done", `{"x":"first"}`)
	if first.Message.ID != second.Message.ID || second.Message.Attempt != 2 {
		t.Errorf("the retry is %+v, after %+v", second.Message, first.Message)
	}
}

func TestAWriteThatCameBeforeItsTicketReplaysIfARunnerTookIt(t *testing.T) {
	rehearsal, d := newDriver(t, remote), newDriver(t, remote)
	rehearsal.run(`{}`)
	rehearsal.answerTask(rehearsal.only(), `"error":{"message":"down"}`)
	rehearsal.decide()
	d.run(`{}`)
	first := d.only()
	early := fmt.Sprintf(`{"ticket":%q,"update":{"x":"early"}}`, rehearsal.thread.Tasks()[0].Ticket)
	d.equal("the verdict", string(d.write(early)), string(fold.Unknown))
	d.answerTask(first, `"error":{"message":"down"}`)
	d.decide()
	verdict, _ := d.thread.Offer(events.Event{Write: true, Data: []byte(early)}) // read again, and not stored again
	d.equal("the second verdict", string(verdict), string(fold.Accepted))
	d.expect(d.settle(), "done", `{"x":"early"}`)
}

func TestBackoffDoublesAndTimeoutsAreRetried(t *testing.T) {
	d := newDriver(t, remote)
	d.run(`{}`)
	for _, backoff := range []time.Duration{10 * time.Second, 20 * time.Second} {
		d.equal("the deadline", d.thread.Due().String(), d.now.Add(time.Minute).String())
		d.now = d.thread.Due()
		d.equal("the wait", d.settle().Waiting[0].Kind, "retry")
		if due := d.thread.Due(); due < d.now.Add(backoff) || due > d.now.Add(backoff*5/4) {
			t.Fatalf("it waits %d ms, want about %v", due-d.now, backoff)
		}
		d.now = d.thread.Due()
		d.equal("the wait", d.settle().Waiting[0].Name, "jobs")
	}
	d.now = d.thread.Due()
	d.expect(d.settle(), "failed timeout", `{}`)
	d.resume()
	d.equal("the attempt after a resume", fmt.Sprint(d.only().Message.Attempt), "4")
	d.answerTask(d.only(), `"error":{"message":"busy","retry_after_ms":90000}`)
	d.settle()
	d.equal("the wait that the worker asked for", d.thread.Due().String(), d.now.Add(90*time.Second).String())
}

func TestOnErrorTakesOverWhenItsConditionHolds(t *testing.T) {
	d := newDriver(t, remote)
	d.run(`{"x":1}`)
	d.answerTask(d.only(), `"error":{"message":"outage","retry":false,"status":503}`)
	d.expect(d.settle(), "failed node_error", `{"x":1}`)
	d.resume()
	d.answerTask(d.only(), `"error":{"message":"declined","retry":false,"status":402}`)
	d.expect(d.settle(), "done", `{"why":[{"body":null,"code":"node_error","message":"declined","node":"job","status":402},{"x":1}],"x":1}`)
}

func TestACancelKeepsTicketsAndAnUpdateVoidsThem(t *testing.T) {
	d := newDriver(t, remote)
	d.run(`{}`)
	task := d.only()
	d.commit(d.thread.Cancel(d.stamp()))
	d.equal("after a cancel", string(d.answerTask(task, `"update":{"x":1}`)), string(fold.Accepted))
	d.commit(d.thread.Update(d.stamp(), object(`{"x":2}`), "", nil))
	d.equal("the warning", text(d.settle().Warnings), `["these had finished, and will run again on resume: \"job\""]`)
	d.equal("after an update", string(d.answerTask(task, `"update":{"x":3}`)), string(fold.Unknown))
	d.expect(d.resume(), "running", `{"x":2}`)
}

func TestAnEditWarnsOfATaskWhoseOutcomeIsUnknown(t *testing.T) {
	d := newDriver(t, remote)
	d.run(`{}`)
	d.commit(d.thread.Cancel(d.stamp()))
	d.commit(d.thread.Update(d.stamp(), object(`{"x":2}`), "", nil))
	d.equal("after a cancel", text(d.settle().Warnings),
		`["these have no result but may have had their effect, and will run again on resume: \"job\""]`)

	d.commit(d.thread.Update(d.stamp(), object(`{"x":3}`), "", nil))
	d.equal("warnings before it starts", fmt.Sprint(len(d.settle().Warnings)), "0")

	d.resume()
	d.answerTask(d.only(), `"error":{"message":"outage","retry":false,"status":503}`)
	d.settle()
	d.commit(d.thread.Update(d.stamp(), object(`{"x":4}`), "", nil))
	d.equal("warnings after a refusal", fmt.Sprint(len(d.settle().Warnings)), "0")
}

func TestAnAnswerToARunningThreadIsToldThatItWasNotTaken(t *testing.T) {
	d := newDriver(t, remote)
	d.run(`{}`)
	_, err := d.thread.Resume(d.stamp(), []events.Answer{{Value: true}}, nil)
	if err == nil || !strings.Contains(err.Error(), "someone else has answered first") {
		t.Errorf("got %v", err)
	}
}

func TestConcurrencyHoldsThroughRetries(t *testing.T) {
	d := newDriver(t, `
		state: {}
		nodes: {job: {queue: jobs, concurrency: 2, retry: {attempts: 2, backoff: 0s}}}
		edges: [{from: START, to: [job], route: '[Send("job", i) for i in range(5)]'}]`)
	d.start(`{}`)
	flying, finished := map[string]*fold.Task{}, 0
	for d.thread.Header().Status == events.Running {
		for _, task := range d.ready() {
			flying[task.Message.Ticket] = task
		}
		if want := min(2, 5-finished); len(flying) != want {
			t.Fatalf("%d tasks are in flight, want %d", len(flying), want)
		}
		for ticket, task := range flying {
			if delete(flying, ticket); task.Message.Attempt == 1 {
				d.answerTask(task, `"error":{"message":"once"}`)
			} else {
				d.answerTask(task, `"update":{}`)
				finished++
			}
			break
		}
		d.decide()
	}
	d.expect(d.settle(), "done", `{}`)
}

const waiting = `
	state: {log: {reducer: append}}
	nodes: {nap: {sleep: 10m}, hear: {signal: paid, timeout: 1h}, again: {signal: paid}}
	edges: [{from: START, to: nap}, {from: nap, to: hear}, {from: hear, to: again}]`

func TestEarlySignalsAreKeptInOrder(t *testing.T) {
	d := newDriver(t, waiting)
	end := d.now.Add(10 * time.Minute)
	d.run(`{}`)
	for _, value := range []string{`{"log":[1]}`, `{"log":[2]}`, `{"log":["never taken"]}`} {
		d.commit(d.thread.Signal(d.stamp(), events.Signal{Name: "paid", Value: object(value)}))
	}
	d.commit(d.thread.Cancel(d.stamp()))
	d.now = end - 1
	d.equal("the sleep's end, over a cancel", d.resume().Waiting[0].Deadline.String(), end.String())
	d.now = end
	d.expect(d.settle(), "done", `{"log":[1,2]}`)
	if _, err := d.thread.Signal(d.stamp(), events.Signal{Name: "paid"}); !errors.Is(err, fold.ErrRefused) {
		t.Errorf("a signal to a done thread: %v", err)
	}
	d.run(`{}`)
	for range 2 {
		d.now = d.thread.Due()
		d.settle()
	}
	d.expect(d.settle(), "failed timeout", `{"log":[1,2]}`)
}

func TestASleepKeepsToItsTimeout(t *testing.T) {
	for timeout, want := range map[time.Duration]string{time.Minute: "failed timeout", time.Hour: "done", 2 * time.Hour: "done"} {
		d := newDriver(t, fmt.Sprintf("nodes: {nap: {sleep: 1h, timeout: %v, retry: {attempts: 3}}}\nedges: [{from: START, to: nap}]", timeout))
		end := d.now.Add(min(timeout, time.Hour))
		d.equal("the end of the wait", d.run(`{}`).Waiting[0].Deadline.String(), end.String())
		d.equal("the timer", d.thread.Due().String(), end.String())
		d.now = end
		d.expect(d.settle(), want, `{}`)
	}
}

func TestAnInterruptExpires(t *testing.T) {
	d := newDriver(t, `
		state: {x: {}}
		nodes: {ask: {script: '{"x": [interrupt("ok?", expires="24h", default=False), task.answered_by]}'}}
		edges: [{from: START, to: ask}]`)
	deadline := d.run(`{}`).Interrupts[0].Expires
	d.equal("the timer", d.thread.Due().String(), deadline.String())
	d.now = deadline
	if _, err := d.thread.Resume(d.stamp(), []events.Answer{{Value: true}}, nil); !errors.Is(err, fold.ErrWrongCall) {
		t.Errorf("an answer after the deadline: %v", err)
	}
	d.expect(d.settle(), "done", `{"x":[false,"expiry"]}`)
}

func TestAnAnswerIsForOneInterrupt(t *testing.T) {
	d := newDriver(t, `
		state: {log: {reducer: append}}
		nodes:
		  p: {script: '{"log": [interrupt("p1"), interrupt("p2")]}'}
		  q: {script: '{"log": [interrupt("q1"), interrupt("q2")]}'}
		edges: [{from: START, to: [p, q]}]`)
	result, ids := d.run(`{}`), map[string]bool{}
	if _, err := d.thread.Resume(d.stamp(), []events.Answer{{Value: "whose?"}}, nil); !errors.Is(err, fold.ErrWrongCall) {
		t.Errorf("an answer that names none of two interrupts: %v", err)
	}
	for _, open := range []string{"p1 q1", "p2 q1", "q1", "q2"} {
		got := fmt.Sprint(result.Interrupts[0].Value)
		for _, other := range result.Interrupts[1:] {
			got += fmt.Sprint(" ", other.Value)
		}
		d.equal("the open interrupts", got, open)
		d.equal("a resume with no answer", text(d.resume()), text(result))
		answer := events.Answer{Interrupt: result.Interrupts[0].ID, Value: result.Interrupts[0].Value}
		ids[answer.Interrupt], result = true, d.resume(answer)
		if _, err := d.thread.Resume(d.stamp(), []events.Answer{answer}, nil); !errors.Is(err, fold.ErrWrongCall) {
			t.Errorf("the same answer again: %v", err)
		}
	}
	d.expect(result, "done", `{"log":["p1","p2","q1","q2"]}`)
	d.equal("distinct IDs", fmt.Sprint(len(ids)), "4")
}

// A reader may see a write before the resume that issued its ticket. It reads an
// unknown write again, and a late one never.
func TestAWriteForTheNextTicketIsNotLate(t *testing.T) {
	d := newDriver(t, `
		state: {x: {}}
		nodes: {ask: {script: '{"x": interrupt("ok?")}'}}
		edges: [{from: START, to: ask}]`)
	d.run(`{}`)
	d.equal("the verdict", string(d.write(`{"ticket":"`+d.thread.Tasks()[0].Ticket+`","update":{}}`)), string(fold.Unknown))
}
