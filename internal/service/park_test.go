package service_test

import (
	"context"
	"strings"
	"testing"
	"time"

	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/internal/ops"
	"github.com/foldgraph/foldgraph/internal/service"
	"github.com/foldgraph/foldgraph/nodes"
)

// watchedTimers passes on each time that a thread's timer is set to.
type watchedTimers struct {
	service.Log
	set chan time.Time
}

func (w watchedTimers) WakeAt(ctx context.Context, key events.Key, at time.Time) error {
	w.set <- at
	return w.Log.WakeAt(ctx, key, at)
}

func TestALookAtAParkedThreadDoesNotPutOffTheSearchForItsLostTasks(t *testing.T) {
	r := newRig(t, logState+`'nodes':{'work':{'queue':'jobs'}},'edges':[{'from':'START','to':'work'}]`, nil)
	timers := watchedTimers{r.store, make(chan time.Time, 16)}
	s, err := start(service.Config{Runner: &nodes.Runner{}, Log: timers})
	if err != nil {
		t.Fatal(err)
	}
	defer s.Close()
	s.Backend().Runner.Serve()
	r.must(s.Run(t.Context(), r.request("t", `{'log':['`+strings.Repeat("x", 10<<10)+`']}`, ops.Detach))) // large enough to be kept
	first := <-timers.set
	r.await("the thread to park", func() bool { return s.Backend().Runner.Active() == 0 })
	if _, err := s.Backend().Runner.Wake(t.Context(), events.KeyOf("t"), false); err != nil {
		t.Fatal(err)
	}
	if second := <-timers.set; !second.Equal(first) && time.Now().Before(first) { // once it is due, the search sets a new one
		t.Errorf("the timer has moved from %v to %v", first, second)
	}
}
