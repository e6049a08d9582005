package waker

import (
	"context"
	"errors"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"go.uber.org/zap"

	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/internal/history"
	"github.com/foldgraph/foldgraph/internal/leaf/hold"
	"github.com/foldgraph/foldgraph/internal/service"
	"github.com/foldgraph/foldgraph/streams"
)

// doneThread is the runner, the log and the message of a thread that is done at the sequence 5.
type doneThread struct {
	wakeErr            error
	shown, wakes, acks atomic.Uint64
}

func (d *doneThread) Wake(context.Context, events.Key, bool) (service.Woken, error) {
	d.wakes.Add(1)
	return service.Woken{}, d.wakeErr
}

func (*doneThread) Head(context.Context, events.Key) (streams.Entry, error) {
	data, err := events.Marshal(events.Header{
		Format: events.Format, Type: events.TypeBarrier, Thread: "t", Status: events.Done,
	})
	return streams.Entry{Event: events.Event{Seq: 5, Data: data}}, err
}

func (d *doneThread) shows(_ context.Context, _ events.Key, seq uint64) error {
	if seq > d.shown.Load() {
		return history.ErrBehind
	}
	return nil
}

func (*doneThread) Driven(context.Context, events.Key, string, bool) bool { return false }
func (*doneThread) WakeFor(context.Context, string, events.Key) error     { return nil }
func (d *doneThread) Ack()                                                { d.acks.Add(1) }
func (*doneThread) Hold()                                                 {}
func (*doneThread) Return()                                               {}

func (d *doneThread) write(t *testing.T, seq uint64, again bool) {
	holds := new(hold.Set)
	w := New(t.Context(), Config{Runner: d, Log: d, Shows: d.shows, Holds: holds, Logger: zap.NewNop()})
	t.Cleanup(w.Stop)
	w.OnWrite(events.KeyOf("t"), holds.Take(d, seq, again, 1))
}

func (d *doneThread) expectAfter(t *testing.T, wait time.Duration, wakes, acks uint64) {
	t.Helper()
	time.Sleep(wait)
	synctest.Wait()
	if d.wakes.Load() != wakes || d.acks.Load() != acks {
		t.Errorf("got %d wake-ups and %d acks, want %d and %d", d.wakes.Load(), d.acks.Load(), wakes, acks)
	}
}

func TestAMessageIsHeldUntilReadsShowItsEvent(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		d := new(doneThread)
		d.write(t, 6, false)
		d.expectAfter(t, time.Minute, 0, 0)
		d.shown.Store(6)
		d.expectAfter(t, maxOutageBackoff, 1, 1)
	})
}

func TestARepeatedMessageOfAStoppedThreadDoesNotLoadIt(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		d := new(doneThread)
		d.shown.Store(6)
		d.write(t, 4, true)
		d.expectAfter(t, time.Second, 0, 1)
		d.write(t, 6, true) // after the head that is read
		d.expectAfter(t, time.Second, 1, 2)
	})
}

func TestADamagedThreadIsTriedEverMoreSeldom(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		d := &doneThread{wakeErr: errors.New("damaged")}
		d.shown.Store(6)
		d.write(t, 6, false)
		d.expectAfter(t, time.Minute, 8, 0)
	})
}

func TestLongCallsDoNotShutTheGate(t *testing.T) {
	t.Parallel()
	g, entered := newGate(), make(chan struct{})
	for range 3 * gateWidth {
		go func() {
			_ = g.pass(t.Context(), func() error {
				entered <- struct{}{}
				<-t.Context().Done()
				return nil
			})
		}()
	}
	for range 3 * gateWidth {
		<-entered
	}
	own := errors.New("its own")
	if err := g.pass(t.Context(), func() error { return own }); !errors.Is(err, own) {
		t.Fatal(err)
	}
}
