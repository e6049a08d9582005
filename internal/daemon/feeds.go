package daemon

import (
	"context"
	"errors"
	"time"

	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/internal/leaf/clock"
	"github.com/foldgraph/foldgraph/internal/leaf/hold"
	"github.com/foldgraph/foldgraph/internal/notice"
	"github.com/foldgraph/foldgraph/streams"
)

const (
	// maxBacklog is how many wake-ups and notices may wait here. The rest wait in their streams.
	maxBacklog  = 1024
	backlogPoll = 5 * time.Millisecond
)

// reader passes a feed's messages to take, and slows the feed down while much work waits.
func (d *Daemon) reader(take func(streams.Delivery, []byte)) streams.FeedReader {
	return streams.FeedReader{
		Take:   take,
		Failed: func(err error) { d.log.warn("a consumer cannot be read for now", err) },
		Remade: d.sweeper.requestSoon,
		Pace: func(ctx context.Context) {
			for d.waker.Waiting()+d.notifier.waiting.Load() > maxBacklog && ctx.Err() == nil {
				clock.Sleep(ctx, backlogPoll)
			}
		},
	}
}

// readPartitions reads this service's share of the partitions, as that changes.
func (d *Daemon) readPartitions(partitions []*streams.Feed) {
	stops := map[int]func(){}
	for rank, services := range d.peers.ranks(d.ctx) {
		for i, partition := range partitions {
			mine := i%services == rank
			if stop, reading := stops[i]; mine && !reading {
				stops[i] = d.startReading(partition)
			} else if !mine && reading {
				stop()
				delete(stops, i)
			}
		}
	}
	for _, stop := range stops {
		stop()
	}
}

func (d *Daemon) startReading(partition *streams.Feed) (stop func()) {
	ctx, cancel := context.WithCancel(d.ctx)
	done := make(chan struct{})
	d.owned.Add(1)
	go func() {
		defer close(done)
		defer d.owned.Add(-1)
		partition.Read(ctx, d.reader(d.onEvent))
	}()
	return func() {
		cancel()
		<-done
	}
}

func (d *Daemon) onEvent(m streams.Delivery, data []byte) {
	switch {
	case m.Key == "":
		d.onStray(m, data)
	case m.IsRecord:
		d.onRecord(m, data)
	default:
		d.waker.OnWrite(m.Key, d.hold(m, 1))
	}
}

// onStray sets aside a write on a subject that belongs to no thread.
func (d *Daemon) onStray(m streams.Delivery, data []byte) {
	err := d.cfg.Store.SetAside(d.ctx, d.cfg.Store.Quote(streams.Rejection{
		Time: events.TimeOf(m.Time), Kind: "write", Subject: m.Subject, Sequence: m.Seq,
		Reason: `no thread is read from this subject; a worker must publish to its task's "publish_to"`,
	}, data))
	if streams.IsTransient(err) {
		return // it comes again
	}
	d.log.warn("a stray write is only in the log", err)
	m.Ack()
}

func (d *Daemon) onRecord(m streams.Delivery, data []byte) {
	if m.IsPointer {
		var err error
		data, err = d.cfg.Runner.Reader().RecordAt(d.ctx, m.Key, m.Seq)
		if err != nil && !errors.Is(err, streams.ErrDamaged) {
			return // it comes again
		}
	}
	record, err := events.ParseHeader(data)
	switch {
	case err != nil: // it is gone, damaged or of a later format, so the waker must read the thread's head
		d.waker.OnWrite(m.Key, d.hold(m, 1))
	case notice.MayBeDue(record, data):
		held := d.hold(m, 2)
		d.notifier.add(m.Key, pendingNotice{held: held, subject: m.Subject, record: record})
		d.waker.OnRecord(m.Key, held, record)
	default:
		d.waker.OnRecord(m.Key, d.hold(m, 1), record)
	}
}

// readWakes takes due timers, or with a version, the threads that need its code.
func (d *Daemon) readWakes(feed *streams.Feed, version string) {
	reader := d.reader(func(m streams.Delivery, _ []byte) {
		if m.Key == "" {
			m.Ack()
			return
		}
		d.waker.OnTimer(m.Key, version, d.hold(m, 1))
	})
	if version != "" {
		reader.Remade = nil // its consumer expires when unused, and its messages stay
		d.log.warn("threads that need this process's Go code wait for now", feed.Ensure(d.ctx))
	}
	feed.Read(d.ctx, reader)
}

func (d *Daemon) hold(m streams.Delivery, users int) *hold.Message {
	return d.holds.Take(m, m.Seq, m.Again, users)
}
