package fold_test

import (
	"bytes"
	"errors"
	"slices"
	"testing"

	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/fold"
)

func TestEveryEditedOrMissingEventIsAFault(t *testing.T) {
	d := newDriver(t, everything)
	d.run(`{}`)
	for at := range d.log[:len(d.log)-1] { // nothing names the head, so only an earlier listing can vouch for it
		edited := slices.Clone(d.log)
		edited[at].Data = append(slices.Clone(edited[at].Data), ' ')
		for what, log := range map[string][]events.Event{"edited": edited, "missing": slices.Delete(slices.Clone(d.log), at, at+1)} {
			if _, _, err := d.replay(log); !errors.As(err, new(*fold.Fault)) {
				t.Errorf("event %d %s: got %v", at, what, err)
			}
		}
	}
}

func TestAForgedHeadMustStillFollowFromTheLog(t *testing.T) {
	d := newDriver(t, logging("a b", "interrupt_before: [b]\nedges: [{from: START, to: a}, {from: a, to: b}]"))
	d.run(`{}`)
	for old, forged := range map[string]string{`"next":["b"]`: `"next":["a"]`, `"status":"interrupted"`: `"status":"done"`, `"change":"`: `"change":"0`} {
		log := slices.Clone(d.log)
		log[len(log)-1].Data = bytes.Replace(log[len(log)-1].Data, []byte(old), []byte(forged), 1)
		_, _, err := d.replay(log)
		if fault, ok := errors.AsType[*fold.Fault](err); !ok || fault.Step != 1 {
			t.Errorf("%s: got %v", forged, err)
		}
	}
}

func TestASnapshotAtAnyBarrierGivesTheSameThread(t *testing.T) {
	d := newDriver(t, everything)
	want := text(d.run(`{"round":-1,"high":18446744073709551616}`))
	thread := fold.New(d.definition)
	for at, event := range d.log {
		if err := thread.Apply(event); err != nil {
			t.Fatal(err)
		}
		if event.Write || thread.Record().Type != events.TypeBarrier {
			continue
		}
		data, err := thread.Snapshot(1)
		if err != nil {
			t.Fatal(err)
		}
		if _, err := fold.ParseSnapshot(bytes.Replace(data, []byte("184467"), []byte("184468"), 1)); err == nil {
			t.Fatal("a damaged snapshot was read")
		}
		snapshot, err := fold.ParseSnapshot(data)
		if err != nil {
			t.Fatal(err)
		}
		if _, err := snapshot.Restore(d.log[(at+1)%len(d.log)].Data, d.definition); err == nil {
			t.Fatal("a snapshot was restored onto another event")
		}
		restored, err := snapshot.Restore(event.Data, d.definition)
		for _, later := range d.log[at+1:] {
			if err == nil {
				err = restored.Apply(later)
			}
		}
		if err != nil {
			t.Fatal(err)
		}
		d.equal("the result", text(restored.Result(d.now)), want)
	}
}

func TestAThreadThatBeginsWithAQueuedRunPassesTheAudit(t *testing.T) {
	d := newDriver(t, everything)
	d.commit(d.thread.Enqueue(d.stamp(), &events.Run{ID: "first", Version: d.graph.Version, Input: object(`{}`)}))
	d.equal("the status", string(d.settle().Status), "done")
}
