package fold_test

import (
	"fmt"
	"testing"

	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/fold"
)

const refund = `
	state: {amount: {}, paid: {reducer: append}}
	nodes: {ask: {script: '{"paid": [state["amount"]] if interrupt(state["amount"]) else []}'}}
	edges: [{from: START, to: ask}]`

var yes = events.Answer{Value: true}

func (d *driver) enqueueInput(id, input string) {
	d.Helper()
	d.commit(d.thread.Enqueue(d.stamp(), &events.Run{ID: id, Version: d.graph.Version, Input: object(input)}))
}

func (d *driver) question() events.Interrupt {
	d.Helper()
	open := d.settle().Interrupts
	if len(open) != 1 {
		d.Fatalf("%d questions are open", len(open))
	}
	return open[0]
}

func (d *driver) answerByName(value any) *events.Result {
	d.Helper()
	return d.resume(events.Answer{Interrupt: d.question().ID, Value: value})
}

func (d *driver) tryAnswer(answer events.Answer) (*fold.Proposal, error) {
	return d.thread.Resume(d.stamp(), []events.Answer{answer}, nil)
}

func TestQueuedRunsWaitWhileAQuestionIsOpen(t *testing.T) {
	d := newDriver(t, refund)
	d.as("a").start(`{"amount": 10}`)
	d.as("b").enqueueInput("b", `{"amount": 9999}`)
	d.equal("the question", text(d.question().Value), "10")
	d.expect(d.as("a").resume(yes), "interrupted", `{"amount":9999,"paid":[10]}`)

	d.refuses(`"b" queued this run`, d.question().ID, "asks 9999")(d.tryAnswer(yes))
	d.expect(d.as("b").resume(events.Answer{Value: false}), "done", `{"amount":9999,"paid":[10]}`)
}

func TestQueuedRunsWaitAtABreakpointAndAfterAnEdit(t *testing.T) {
	d := newDriver(t, refund+"\ninterrupt_before: [ask]")
	d.start(`{"amount": 10}`)
	d.commit(d.thread.Resume(d.stamp(), nil, nil))
	d.enqueueInput("b", `{"amount": 20}`)
	d.enqueueInput("c", `{"amount": 30}`)
	d.settle()
	d.commit(d.thread.Update(d.stamp(), object(`{"amount": 11}`), "", nil))
	d.expect(d.settle(), "interrupted", `{"amount":11,"paid":[]}`)
	d.resume()
	result := d.resume(yes)
	d.expect(result, "interrupted", `{"amount":20,"paid":[11]}`)
	d.equal("the queue at the breakpoint", text(result.Queued), `["c"]`)
}

func TestANewRunDropsTheQuestionAndGoesBehindTheQueue(t *testing.T) {
	d := newDriver(t, refund)
	d.as("a").start(`{"amount": 1}`)
	d.as("b").enqueueInput("b", `{"amount": 2}`)
	d.settle()
	d.as("c").enqueueInput("c", `{"amount": 3}`)
	d.mentions(text(d.thread.Record().Warnings), "dropped the unfinished superstep")
	d.equal("the question", text(d.question().Value), "2")
	d.refuses("name its interrupt")(d.as("a").tryAnswer(yes))
	d.answerByName(true)
	d.expect(d.answerByName(true), "done", `{"amount":3,"paid":[2,3]}`)
}

func TestACancelLetsTheQueueGoOn(t *testing.T) {
	d := newDriver(t, refund)
	d.as("a").start(`{"amount": 1}`)
	d.as("b").enqueueInput("b", `{"amount": 2}`)
	d.settle()
	d.commit(d.as("a").thread.Cancel(d.stamp()))
	d.equal("the question", text(d.question().Value), "2")
	d.refuses("name its interrupt")(d.tryAnswer(yes))
}

func TestAnAnswerMustNameAQuestionThatSomeoneElseHasReplaced(t *testing.T) {
	raise := func(events.State) (map[string]any, error) { return object(`{"amount": 900000, "paid": []}`), nil }
	for name, replace := range map[string]func(*driver){
		"an update": func(d *driver) { d.commit(d.thread.Update(d.stamp(), object(`{"amount": 900000}`), "", nil)) },
		"a new run": func(d *driver) { d.start(`{"amount": 900000}`) },
		"a migration": func(d *driver) {
			d.commit(d.thread.Migrate(d.stamp(), fold.Migration{Graph: d.graph, Convert: raise}))
		},
		"an update after the giver's own": func(d *driver) {
			d.commit(d.as("bob").thread.Update(d.stamp(), object(`{}`), "", nil))
			d.commit(d.as("sam").thread.Update(d.stamp(), object(`{"amount": 900000}`), "", nil))
		},
	} {
		t.Run(name, func(t *testing.T) {
			d := newDriver(t, refund)
			seen := d.as("sam").run(`{"amount": 80000}`).Interrupts[0]
			replace(d)
			asked := d.resume().Interrupts[0]
			d.as("bob").refuses(`"sam"`, asked.ID, "asks 900000")(d.tryAnswer(yes))
			d.refuses("is not open", "asks 900000")(d.tryAnswer(events.Answer{Interrupt: seen.ID, Value: true}))
			d.expect(d.answerByName(true), "done", `{"amount":900000,"paid":[900000]}`)
			d.as("sam").run(`{"amount": 1}`)
			d.expect(d.as("bob").resume(yes), "done", `{"amount":1,"paid":[900000,1]}`)
		})
	}
}

func TestWhoeverDroppedTheLastQuestionNeedNotNameTheNext(t *testing.T) {
	d := newDriver(t, refund)
	d.run(`{"amount": 1}`)
	d.as("sam").run(`{"amount": 2}`)
	d.as("bob").run(`{"amount": 3}`)
	d.expect(d.resume(yes), "done", `{"amount":3,"paid":[3]}`)
}

func TestALateAnswerDoesNotReachTheQuestionAfterAnExpiredOne(t *testing.T) {
	d := newDriver(t, `
		state: {x: {}}
		nodes: {ask: {script: '{"x": [interrupt("small?", expires="1h", default=False), interrupt("large?")]}'}}
		edges: [{from: START, to: ask}]`)
	d.now = d.run(`{}`).Interrupts[0].Expires
	d.refuses(`"expiry"`, `asks "large?"`)(func() (*fold.Proposal, error) { d.settle(); return d.tryAnswer(yes) }())
	d.expect(d.answerByName("named"), "done", `{"x":[false,"named"]}`)
}

func TestOnlyTheIDsOfQuestionsMakeAMapOfAnswers(t *testing.T) {
	const hash = "9e107d9d372bb6826bd81d3542a419d6"
	d := newDriver(t, `
		state: {x: {}}
		nodes: {ask: {script: '{"x": [interrupt(1), interrupt(2)]}'}}
		edges: [{from: START, to: ask}]`)
	first := d.run(`{}`).Interrupts[0].ID
	d.resume(events.Answer{Value: map[string]any{hash: "a checksum"}})
	d.refuses("is not open")(d.tryAnswer(events.Answer{Value: map[string]any{first: false}}))
	d.refuses("is not open")(d.tryAnswer(events.Answer{Value: map[string]any{d.question().ID: false, hash: false}}))
	result := d.resume(events.Answer{Value: map[string]any{d.question().ID: false}})
	d.expect(result, "done", fmt.Sprintf(`{"x":[{%q:"a checksum"},false]}`, hash))
}

func TestAWorkerIsToldWhoGaveEachAnswer(t *testing.T) {
	d := newDriver(t, remote)
	d.run(`{}`)
	for _, giver := range []string{"sam", "bob"} {
		d.answerTask(d.only(), `"interrupt":"?"`)
		d.settle()
		d.as(giver).resume(yes)
	}
	task := d.only().Message
	d.equal("the givers", fmt.Sprint(task.Answerers, task.AnsweredBy), "[sam bob]bob")
}

func TestAStepThatNobodyDecidedNamesNobody(t *testing.T) {
	d := newDriver(t, refund)
	d.as("sam").run(`{"amount": 1}`)
	d.as("bob").resume(yes)
	var actors []string
	for _, event := range d.log {
		if r, err := events.ParseRecord(event.Data); err == nil && !event.Write {
			actors = append(actors, string(r.Type)+":"+r.Actor)
		}
	}
	d.equal("the actors", fmt.Sprint(actors), "[barrier:sam pause: resume:bob barrier:]")
}
