package mesh

import (
	"context"
	"errors"
	"time"

	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/internal/feed"
	"github.com/foldgraph/foldgraph/internal/layout"
	"github.com/foldgraph/foldgraph/internal/leaf/clock"
	"github.com/foldgraph/foldgraph/internal/leaf/hold"
	"github.com/foldgraph/foldgraph/internal/service"
	"github.com/foldgraph/foldgraph/streams"
)

const (
	// maxBacklog is how many wakes and notices may wait here. The rest wait in their streams.
	maxBacklog = 1024
	pacePoll   = 5 * time.Millisecond
)

func (s *Server) pace(ctx context.Context) {
	for s.waker.Waiting()+s.notifier.waiting.Load() > maxBacklog && ctx.Err() == nil {
		clock.Sleep(ctx, pacePoll)
	}
}

func (s *Server) feedFailed(err error) { s.warn("a consumer cannot be read for now", err) }

func (s *Server) readPartition(ctx context.Context, partition *feed.Feed) {
	s.owned.Add(1)
	defer s.owned.Add(-1)
	partition.Read(ctx, feed.Reader{Take: s.takeEvent, Failed: s.feedFailed, Pace: s.pace, Remade: s.sweepSoon})
}

func (s *Server) takeEvent(d feed.Delivery, data []byte) {
	switch key := s.layout.ThreadOf(d.Subject); {
	case key == "":
		s.takeStray(d, data)
	case s.layout.IsWrite(d.Subject), layout.IsStaged(d.Header): // the head will tell what a copy has come to
		s.waker.OnWrite(key, s.hold(d, 1))
	default:
		s.takeRecord(key, d, data)
	}
}

func (s *Server) takeStray(d feed.Delivery, data []byte) {
	err := s.stack.SetAside(s.ctx, s.stack.Quote(service.Rejection{
		Time: events.TimeOf(d.Time), Kind: "write", Subject: d.Subject, Sequence: d.Seq,
		Reason: `no thread is read from this subject; a worker must publish to its task's "publish_to"`,
	}, data))
	if outage(err) {
		return // it comes again
	}
	s.warn("a stray write is only in the log", err)
	d.Ack()
}

func (s *Server) takeRecord(key events.Key, d feed.Delivery, data []byte) {
	if layout.IsPointer(d.Header) {
		var err error
		if data, err = s.stack.Reader().RecordAt(s.ctx, key, d.Seq); err != nil && !errors.Is(err, streams.ErrDamaged) {
			return // it comes again
		}
	}
	record, err := events.ParseHeader(data)
	if err != nil { // it is gone, or damaged, or of a later format; the head will tell
		s.waker.OnWrite(key, s.hold(d, 1))
		return
	}
	notifies := deservesNotice(record, data)
	if !notifies && !leavesSignals(data) {
		s.waker.OnRecord(key, s.hold(d, 1), record)
		return
	}
	held := s.hold(d, 2)
	s.notifier.add(key, owed{held: held, subject: d.Subject, record: record, notifies: notifies})
	s.waker.OnRecord(key, held, record)
}

func (s *Server) wakes(version string) *feed.Feed {
	return feed.Wakes(s.link, s.layout.Names, version, s.store.EnsureStream)
}

// readWakes takes due timers, or with a version, the threads that need its code.
func (s *Server) readWakes(wakes *feed.Feed, version string) {
	reader := feed.Reader{Pace: s.pace, Failed: s.feedFailed, Take: func(d feed.Delivery, _ []byte) {
		if key := s.layout.ThreadOf(d.Subject); key != "" {
			s.waker.OnTimer(key, version, s.hold(d, 1))
		} else {
			d.Ack()
		}
	}}
	if version == "" {
		reader.Remade = s.sweepSoon
	} else {
		_, err := wakes.Ensure(s.ctx)
		s.warn("threads that need this process's Go code wait for now", err)
	}
	wakes.Read(s.ctx, reader)
}

func (s *Server) hold(d feed.Delivery, users int) *hold.Message {
	return s.holds.Take(d, d.Seq, d.Again, users)
}

func (s *Server) keepHolding(ctx context.Context) { s.holds.KeepAlive(ctx, feed.HoldFor) }
