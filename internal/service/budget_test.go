package service_test

import (
	"context"
	"sync/atomic"
	"testing"

	"go.uber.org/zap"

	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/internal/ops"
	"github.com/foldgraph/foldgraph/internal/service"
	"github.com/foldgraph/foldgraph/nodes"
	"github.com/foldgraph/foldgraph/streams"
)

// dispatchCounter counts the tasks for workers, and stores none.
type dispatchCounter struct {
	service.Log
	total, mostAtOnce atomic.Int64
}

func (d *dispatchCounter) Dispatch(_ context.Context, _ events.Key, tasks []streams.Dispatch) error {
	d.mostAtOnce.Store(max(d.mostAtOnce.Load(), int64(len(tasks))))
	d.total.Add(int64(len(tasks)))
	return nil
}

func TestLargeRequestsForWorkersAreStoredAFewAtATime(t *testing.T) {
	r := newRig(t, logState+`'nodes':{'w':{'queue':'q','request':'‹x› * (6 << 20)'}},
		'edges':[{'from':'START','to':['w'],'route':'[Send(‹w›, i) for i in range(10)]'}]`, nil)
	log := &dispatchCounter{Log: r.store}
	s, err := start(service.Config{Log: log, Runner: new(nodes.Runner), Logger: zap.NewNop()})
	if err != nil {
		t.Fatal(err)
	}
	defer s.Close()
	r.background(s, r.request("t", "", ops.UntilStopped))
	r.await("every task", func() bool { return log.total.Load() >= 10 })
	if got := log.mostAtOnce.Load(); got != 3 {
		t.Errorf("%d were held at once", got)
	}
}

// stuckEmitter keeps each script that emits, and so its turn, until the test ends.
type stuckEmitter struct {
	dispatchCounter
	test  context.Context
	stuck atomic.Int64
}

func (s *stuckEmitter) Emit(events.Key, string, []byte) {
	s.stuck.Add(1)
	<-s.test.Done()
}

func TestHeavyScriptsDoNotHoldUpTheirThreadsActor(t *testing.T) {
	r := newRig(t, logState+`'nodes':{
		'heavy':{'script':'emit(len(‹x› * (1 << 20)))'},
		'w':{'queue':'q','request':'‹x› * (1 << 20)','timeout':'20ms','retry':{'attempts':100,'backoff':'1ms'}}},
		'edges':[{'from':'START','to':['heavy','w'],'route':'[Send(‹heavy›, 1), Send(‹heavy›, 2), ‹w›]'}]`, nil)
	log := &stuckEmitter{dispatchCounter: dispatchCounter{Log: r.store}, test: t.Context()}
	s, err := start(service.Config{Log: log, Runner: new(nodes.Runner), Logger: zap.NewNop()})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(s.Backend().Runner.Close)
	r.background(s, r.request("t", "", ops.UntilStopped))
	r.await("both turns to be taken", func() bool { return log.stuck.Load() == 2 })
	before := log.total.Load()
	r.await("two more attempts", func() bool { return log.total.Load() >= before+2 })
}
