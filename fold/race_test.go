package fold_test

import (
	"bytes"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/fold"
)

const twoSignals = `
	state: {log: {reducer: append}}
	nodes: {a: {signal: a}, b: {signal: b}, late: {sleep: 1h}, other: {queue: q}, next: {script: '{"log": ["next"]}'}}
	edges:
	- {from: START, to: [a, b, late]}
	- {from: [a, b, late], to: next, wait: any}
`

func (d *driver) signalStored(name string, ago time.Duration) {
	d.Helper()
	signal := events.Signal{Name: name, Value: object(`{"log": ["` + name + `"]}`), Stored: d.now.Add(-ago)}
	d.commit(d.thread.Signal(d.stamp(), signal))
}

func TestSignalRacesFromWhenItsMessageWasStored(t *testing.T) {
	d := newDriver(t, twoSignals)
	d.start(`{}`)
	d.now = d.now.Add(2 * time.Hour)
	d.signalStored("a", 80*time.Minute)
	d.signalStored("b", 90*time.Minute)
	result := d.settle()
	d.expect(result, "done", `{"log":["b","next"]}`)
	d.mentions(text(result.Warnings), `the signal \"a\" from`, "was not used")
}

func TestConcurrencyDoesNotChangeWhenASignalOrASleepFinishes(t *testing.T) {
	yaml := strings.NewReplacer("b}", "b, concurrency: 1}", "1h}", "1h, concurrency: 1}").Replace(twoSignals)
	for _, c := range []struct {
		signal string
		ago    time.Duration
		log    string
	}{
		{"b", 90 * time.Minute, `["b","next"]`},
		{"a", 30 * time.Minute, `["next"]`},
	} {
		d := newDriver(t, yaml)
		d.start(`{}`)
		d.now = d.now.Add(2 * time.Hour)
		d.signalStored("a", 30*time.Minute)
		d.signalStored(c.signal, c.ago)
		d.expect(d.settle(), "done", `{"log":`+c.log+`}`)
	}
}

func TestASignalThatHasComeIsNotHeldBackFromItsRace(t *testing.T) {
	d := newDriver(t, `
		state: {log: {reducer: append}}
		nodes: {bid: {signal: bid, concurrency: 1, retry: {attempts: 2}}}
		edges: [{from: START, to: [bid], route: '[Send("bid", 1), Send("bid", 2)]'}, {from: bid, to: END, wait: any}]`)
	d.start(`{}`)
	d.signalStored("bid", 0)
	d.signalStored("bid", 0)
	d.commands(`write bid {"node": "bid", "error": {"message": "a bad bid"}}; decide`)
	d.expect(d.settle(), "done", `{"log":["bid"]}`)
}

func TestRaceWithTooFewTasksFailsAtTheBarrierBefore(t *testing.T) {
	d := newDriver(t, logging("first item target", `edges:
		- {from: START, to: first}
		- {from: first, to: [item], route: '[Send("item", n) for n in range(state["pick"])]'}
		- {from: item, to: target, wait: 2}`))
	d.expect(d.run(`{"pick": 1}`), "failed unmet_join", `{"log":[],"pick":1}`)
	d.expect(d.run(`{"pick": 0}`), "done", `{"log":["first"],"pick":0}`)
	d.expect(d.run(`{"pick": 5}`), "done", `{"log":["first","first","item","item","target"],"pick":5}`)
}

func TestOnlyWinnersFollowTheirOwnEdges(t *testing.T) {
	d := newDriver(t, logging("a b afterA afterB x y", `edges:
		- {from: START, to: [a, b]}
		- {from: [a, b], to: [x, y], wait: 1}
		- {from: a, to: afterA}
		- {from: b, to: afterB}`))
	d.expect(d.run(`{}`), "done", `{"log":["a","afterA","x","y"]}`)
}

func TestResumeOfAnUnmetRaceAlsoTriesHandledSources(t *testing.T) {
	d := newDriver(t, `
		state: {log: {reducer: append}}
		nodes: {a: {queue: q, on_error: h}, b: {queue: q}, c: {queue: q}, other: {queue: q}, h: {queue: q}}
		edges: [{from: START, to: [a, b, c, other]}, {from: [a, b, c], to: END, wait: 2}]`)
	d.start(`{}`)
	d.command(`write a {"error": {"message": "no"}}`)
	d.command(`write b {"error": {"message": "no"}}`)
	d.expect(d.settle(), "running", `{"log":[]}`) // other is still awaited
	d.command(`write other {"update": {"log": ["other"]}}`)
	d.expect(d.settle(), "failed unmet_join", `{"log":[]}`)
	if !d.thread.Header().Abandons {
		t.Error("the task of c stays in its queue")
	}
	d.resume()
	d.command(`write a {"update": {"log": ["a"]}}`)
	d.command(`write c {"update": {"log": ["c"]}}`)
	d.expect(d.settle(), "done", `{"log":["a","c","other"]}`)
}

func TestMigrationKeepsADecidedRace(t *testing.T) {
	yaml := strings.Replace(twoSignals, "to: [a, b, late]", "to: [a, b, late, other]", 1)
	d := newDriver(t, yaml)
	d.start(`{}`)
	d.signalStored("b", 0)
	d.settle()
	for _, wait := range []string{"wait: 2", "wait: all"} {
		changed := d.parse(strings.Replace(yaml, "wait: any", wait, 1))
		d.refuses("the race of a, b, late", "rewind")(d.thread.Migrate(d.stamp(), fold.Migration{Graph: changed}))
	}
	mended := d.parse(strings.Replace(yaml, `["next"]`, `["new"]`, 1))
	d.commit(d.thread.Migrate(d.stamp(), fold.Migration{Graph: mended}))
	d.signalStored("a", time.Hour)
	d.command(`write other {"update": {}}`)
	d.expect(d.settle(), "done", `{"log":["b","new"]}`)
}

func TestTrialSeesAChangedRace(t *testing.T) {
	yaml := logging("a b c x", "edges: [{from: START, to: [a, b, c]}, {from: [a, b, c], to: x, wait: 2}]")
	for wait, want := range map[string]string{"2": "", "any": "would abandon", "3": "no result", "all": "no result"} {
		d := newDriver(t, yaml)
		d.run(`{}`)
		changed := d.parse(strings.Replace(yaml, "wait: 2", "wait: "+wait, 1))
		trial, reader, got := fold.NewTrial(changed), fold.New(d.definition), ""
		for _, event := range d.log {
			e, err := reader.Step(events.Decode(event))
			if err != nil {
				t.Fatal(err)
			}
			if e.Checkpoint == nil {
				continue
			}
			if difference := trial.Try(e.Checkpoint); difference != nil {
				got = text(difference)
				break
			}
		}
		if !strings.Contains(got, want) || want == "" && got != "" {
			t.Errorf("with wait: %s, want %q, got %q", wait, want, got)
		}
	}
}

func TestAuditRefusesAWrongChoice(t *testing.T) {
	d := newDriver(t, twoSignals)
	d.start(`{}`)
	d.signalStored("a", time.Second)
	d.signalStored("b", 0)
	d.settle()
	at := slices.IndexFunc(d.log, func(e events.Event) bool { return bytes.Contains(e.Data, []byte(`"won"`)) })
	ofB := events.DigestOf(d.log[at-1].Data)
	for want, forge := range map[string]func(*events.Record){
		"finished before the winner": func(r *events.Record) {
			r.Won, r.Abandoned = []events.Winner{{Task: 1, Write: ofB}}, []int{0, 2}
		},
		"names 2 winners": func(r *events.Record) {
			r.Won, r.Abandoned = append(r.Won, events.Winner{Task: 1, Write: ofB}), []int{2}
		},
		"are not the tasks": func(r *events.Record) { r.Abandoned = []int{1} },
		"is not open":       func(r *events.Record) { r.Abandoned = []int{7} },
	} {
		r, err := events.ParseRecord(d.log[at].Data)
		if err != nil {
			t.Fatal(err)
		}
		forge(r)
		_, _, err = d.replay(append(slices.Clone(d.log[:at]), events.Event{Data: []byte(text(r))}))
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("want a fault with %q, got %v", want, err)
		}
	}
}

// A due time in the past, with nothing to record, would make the runner spin.
func TestATimeoutAfterItsRaceWasWonIsNotDue(t *testing.T) {
	d := newDriver(t, strings.Replace(twoSignals, "b}", "b, timeout: 1m}", 1))
	d.start(`{}`)
	d.signalStored("a", 0)
	d.now = d.now.Add(2 * time.Minute)
	if decided := d.decide(); decided || d.thread.Due() <= d.now {
		t.Errorf("before the winner's result: decided %v, and due at %v, when it is %v", decided, d.thread.Due(), d.now)
	}
}
