package service_test

import (
	"context"
	"sync/atomic"
	"testing"
	"time"

	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/fold"
	"github.com/foldgraph/foldgraph/internal/history"
	"github.com/foldgraph/foldgraph/internal/ops"
	"github.com/foldgraph/foldgraph/internal/service"
	"github.com/foldgraph/foldgraph/nodes"
	"github.com/foldgraph/foldgraph/streams"
)

// waysToGiveUp each make the record by which a thread stops waiting for its subgraph, whose timeout is an hour.
var waysToGiveUp = map[string]func(*history.Thread, fold.Stamp) (*fold.Proposal, error){
	"cancel": func(t *history.Thread, stamp fold.Stamp) (*fold.Proposal, error) { return t.Cancel(stamp) },
	"delete": func(t *history.Thread, stamp fold.Stamp) (*fold.Proposal, error) { return t.Delete(stamp) },
	"timeout": func(t *history.Thread, stamp fold.Stamp) (*fold.Proposal, error) {
		stamp.Now = stamp.Now.Add(2 * time.Hour)
		return t.Decide(stamp, nil)
	},
	"new run": func(t *history.Thread, stamp fold.Stamp) (*fold.Proposal, error) {
		stamp.Stops.Before = []string{"*"}
		return t.Start(stamp, &events.Run{ID: "new", Version: t.Version(), Input: map[string]any{}})
	},
	"edit": func(t *history.Thread, stamp fold.Stamp) (*fold.Proposal, error) {
		return t.Update(stamp, map[string]any{}, "", t.Checkpoint().Graph())
	},
}

// giveUpAndDie stores a record, and does nothing of what follows from it.
func (r *rig) giveUpAndDie(thread, way string) {
	r.Helper()
	t := r.load(thread)
	proposal, err := waysToGiveUp[way](t, fold.Stamp{ID: events.NewID(), Now: events.TimeOf(time.Now()), Thread: thread, Actor: "ann"})
	if err == nil {
		_, err = r.store.Commit(r.Context(), t.Key, streams.Commit{Expect: t.RecordSeq, Record: proposal.Data})
	}
	if err != nil {
		r.Fatal(err)
	}
}

// twoDeep is a graph whose subgraph's subgraph is leaf.
func twoDeep(leaf string) string {
	return fanOutTo(1, `'timeout':'1h',`+subgraphNode("inner", fanOutTo(1, subgraphNode("leaf", leaf))))
}

// parkTwoDeep starts a run, and returns its innermost thread once all have parked.
func (r *rig) parkTwoDeep() (leaf string) {
	r.Helper()
	r.Backend().Runner.Serve()
	r.must(r.Engine.Run(r.Context(), r.request("t", "", ops.Detach)))
	r.await("all to park", func() bool { return r.statuses()[events.Running] == 3 && r.Backend().Runner.Active() == 0 })
	leaf = "t"
	for range 2 {
		leaf = fold.Subgraph{Node: "w", Task: r.load(leaf).Tasks()[0].ID}.Thread(leaf)
	}
	return leaf
}

func TestASubgraphThatIsGivenUpStartsNothingThoughNobodyTellsIt(t *testing.T) {
	for way := range waysToGiveUp {
		t.Run(way, func(t *testing.T) {
			r := newRig(t, twoDeep(logState+`'nodes':{'hear':{'signal':'go'},'pay':{'func':'pay'}},
				'edges':[{'from':'START','to':'hear'},{'from':'hear','to':'pay'}]`), map[string]nodes.Func{"pay": logs})
			leaf := r.parkTwoDeep()
			r.giveUpAndDie("t", way)
			r.restart()
			r.Backend().Runner.Serve()
			outcome := r.must(r.Signal(t.Context(), ops.SignalRequest{Thread: leaf, Signal: events.Signal{Name: "go"}, Wait: ops.UntilStopped}))
			if actor := r.load(leaf).Header().Actor; outcome.Status != events.Cancelled || actor != "ann" {
				t.Errorf("the subgraph is %s, by %q", outcome.Status, actor)
			}
			r.ran(map[string]int{"pay": 0})
		})
	}
}

func TestABusySubgraphInAnotherProcessFindsThatItIsGivenUp(t *testing.T) {
	r := newRig(t, twoDeep(logState+`'max_steps':1000000,'nodes':{'hear':{'signal':'go'},'pay':{'func':'pay'}},
		'edges':[{'from':'START','to':'hear'},{'from':'hear','to':'pay'},{'from':'pay','to':'pay'}]`),
		map[string]nodes.Func{"pay": func(context.Context, *nodes.Attempt) (*events.Write, error) { return nil, nil }})
	leaf := r.parkTwoDeep()
	r.restart()
	r.Backend().Runner.Serve()
	r.must(r.Signal(t.Context(), ops.SignalRequest{Thread: leaf, Signal: events.Signal{Name: "go"}}))
	r.await("the loop", func() bool { return r.count("pay") > 0 })
	r.giveUpAndDie("t", "cancel")
	r.await("the subgraph to stop", func() bool { return r.load(leaf).Header().Status == events.Cancelled })
}

func TestAWakeUpFinishesWhatADeadProcessHasGivenUp(t *testing.T) {
	for way := range waysToGiveUp {
		t.Run(way, func(t *testing.T) {
			r := newRig(t, twoDeep(fanOutTo(2, `'queue':'nobody'`)), nil)
			leaf := r.parkTwoDeep()
			r.giveUpAndDie("t", way)
			if _, err := r.Backend().Runner.Wake(t.Context(), events.KeyOf("t"), false); err != nil {
				t.Fatal(err)
			}
			queued, err := r.store.QueuedThreads(t.Context())
			if status := r.load(leaf).Header().Status; err != nil || len(queued) > 0 || status != events.Cancelled {
				t.Errorf("the subgraph is %s, and %d threads have queued tasks: %v", status, len(queued), err)
			}
		})
	}
}

// stuckCancels holds up the cancel of every subgraph until the test ends.
type stuckCancels struct {
	service.Log
	test context.Context
}

func (s stuckCancels) Commit(ctx context.Context, key events.Key, commit streams.Commit) (uint64, error) {
	if header, err := events.ParseHeader(commit.Record); err == nil && header.Type == events.TypeCancel && header.Owner != "" {
		<-s.test.Done()
		return 0, streams.ErrUnavailable
	}
	return s.Log.Commit(ctx, key, commit)
}

func TestQueuedTasksAreWithdrawnBeforeACancelReachesTheirSubgraph(t *testing.T) {
	r := newRig(t, twoDeep(fanOutTo(2, `'queue':'nobody'`)), nil)
	r.parkTwoDeep()
	canceller, err := start(service.Config{Log: stuckCancels{r.store, t.Context()}, Runner: new(nodes.Runner)})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(canceller.Backend().Runner.Close)
	go func() { _, _ = canceller.Cancel(t.Context(), ops.CancelRequest{Thread: "t"}) }()
	r.await("the queue to be empty", func() bool {
		queued, err := r.store.QueuedThreads(t.Context())
		return err == nil && len(queued) == 0
	})
}

// noTriggers are triggers that have nothing on its way.
type noTriggers struct{}

func (noTriggers) Reach(string) bool                                        { return false }
func (noTriggers) CatchUp(context.Context, string, string, time.Time) error { return nil }

// headCounter counts the reads of one thread's last record.
type headCounter struct {
	service.Log
	key   events.Key
	reads atomic.Int64
}

func (c *headCounter) Head(ctx context.Context, key events.Key) (streams.Entry, error) {
	if key == c.key {
		c.reads.Add(1)
	}
	return c.Log.Head(ctx, key)
}

func TestTheTimersOfSubgraphsDoNotEachReadTheirOwner(t *testing.T) {
	const width = 40
	r := newRig(t, fanOutTo(width, subgraphNode("child", fanOutTo(1, `'sleep':'20ms'`))), nil)
	log := &headCounter{Log: r.store, key: events.KeyOf("t")}
	r.restartWith(log, service.Limits{})
	r.Backend().Runner.ListenTo(noTriggers{})
	if outcome := r.run("t", ""); outcome.Status != events.Done || log.reads.Load() >= width/2 {
		t.Errorf("the run is %s after %d reads of its last record", outcome.Status, log.reads.Load())
	}
}
