package service_test

import (
	"errors"
	"strings"
	"testing"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/internal/ops"
	"github.com/foldgraph/foldgraph/nodes"
	"github.com/foldgraph/foldgraph/streams"
)

func (r *rig) ok(errs ...error) {
	r.Helper()
	if err := errors.Join(errs...); err != nil {
		r.Fatal(err)
	}
}

// A process that dies just after it has stored one of these cannot see that its thread is deleted.
func TestWhatComesAfterADeletionIsRemoved(t *testing.T) {
	r := newRig(t, parallel("a"), map[string]nodes.Func{"a": logs})
	ctx, js, key := t.Context(), r.store.JetStream(), string(events.KeyOf("t"))
	engine := ops.New(ops.Backend{Runner: r.Backend().Runner, Store: r.store})
	_, err := js.CreateStream(ctx, jetstream.StreamConfig{Name: "FG_RUNS", Subjects: []string{"fg.run.>"}, AllowDirect: true})
	r.ok(err)
	r.run("t", "")
	_, err = engine.Delete(ctx, ops.DeleteRequest{Thread: "t", Erase: true})
	r.ok(err)
	holds := func(name, subject string) bool {
		stream, err := js.Stream(ctx, name)
		r.ok(err)
		info, err := stream.Info(ctx, jetstream.WithSubjectFilter(subject))
		r.ok(err)
		return len(info.State.Subjects) > 0
	}

	notice := &nats.Msg{Subject: "fg.run.test.done", Header: nats.Header{"Fg-Record": {key + " 1"}}}
	_, err = js.PublishMsg(ctx, notice)
	r.ok(err, engine.CleanUp(ctx))
	if holds("FG_RUNS", notice.Subject) {
		t.Error("a cleanup leaves the notice")
	}

	large := "fg.large." + key + ".orphan"
	_, err = js.Publish(ctx, large, nil)
	r.ok(err)
	again, err := engine.Delete(ctx, ops.DeleteRequest{Thread: "t"})
	r.ok(err)
	if holds("FG_DATA", large) || !again.Erased {
		t.Errorf("a second deletion leaves the large value, or gives %+v", again)
	}

	// A cleanup spares the next thread of that ID.
	r.run("t", "")
	r.ok(engine.CleanUp(ctx))
	r.expect(r.must(r.Engine.Run(ctx, r.request("t", "", ops.UntilStopped))), events.Done, `{'log':['a','a']}`)
}

func TestACleanupSparesACopyThatIsUnderWay(t *testing.T) {
	r := newRig(t, parallel("a"), map[string]nodes.Func{"a": logs})
	ctx, root := t.Context(), events.KeyOf("copy")
	record := func(thread string) streams.ThreadCopy {
		return streams.ThreadCopy{Thread: thread, Events: func(yield func(events.Event, error) bool) {
			removed, err := r.store.RemoveUnfinishedCopies(ctx)
			if r.ok(err); removed != nil {
				t.Errorf("it removed %v", removed)
			}
			if _, err := r.Fork(ctx, ops.ForkRequest{Thread: "t", Step: 0, To: "copy"}); err == nil || !strings.Contains(err.Error(), "already exists") {
				t.Errorf("a second copy to the thread: %v", err)
			}
			yield(events.Event{Data: []byte(thread)}, nil)
		}}
	}
	r.run("t", "")
	r.ok(r.store.CopyFamily(ctx, root, func() ([]streams.ThreadCopy, error) {
		return []streams.ThreadCopy{record("copy/sub"), record("copy")}, nil
	}))
	if head, err := r.store.Head(ctx, events.KeyOf("copy/sub")); err != nil || head.Seq == 0 {
		t.Errorf("its subgraph is gone: %v", err)
	}
}
