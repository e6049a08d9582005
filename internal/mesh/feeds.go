package mesh

import (
	"context"
	"time"

	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/internal/leaf/clock"
	"github.com/foldgraph/foldgraph/streams"
)

const (
	// maxBacklog is how many wakes and notices may wait here. The rest wait in their streams.
	maxBacklog = 1024
	pacePoll   = 5 * time.Millisecond
)

func (s *Server) pace(ctx context.Context) {
	for s.waker.gate.waiting.Load()+s.notifier.waiting.Load() > maxBacklog && ctx.Err() == nil {
		clock.Sleep(ctx, pacePoll)
	}
}

func (s *Server) readPartition(ctx context.Context, feed *streams.Feed) {
	s.owned.Add(1)
	defer s.owned.Add(-1)
	feed.Read(ctx, streams.Reader{Take: s.takeEvent, Pace: s.pace, Remade: s.sweepSoon})
}

func (s *Server) takeEvent(d streams.Delivery, data []byte) {
	key, isWrite := s.store.ThreadOf(d.Subject)
	switch {
	case key == "":
		s.takeStray(d, data)
	case isWrite:
		s.waker.wrote(key, d)
	default:
		s.takeRecord(key, d, data)
	}
}

func (s *Server) takeStray(d streams.Delivery, data []byte) {
	err := s.setAside(s.ctx, Rejection{
		Time: events.TimeOf(d.Time), Kind: "write", Subject: d.Subject, Sequence: d.Seq,
		Reason: `no thread is read from this subject; a worker must publish to its task's "publish_to"`,
	}, data)
	s.warn("a stray write is only in the log", err)
	d.Ack()
}

func (s *Server) takeRecord(key events.Key, d streams.Delivery, data []byte) {
	record, err := events.ParseHeader(data)
	if err != nil { // it is staged, or damaged, or of a later format; the head will tell
		s.waker.wrote(key, d)
		return
	}
	if !deservesNotice(record, data) {
		s.waker.recorded(key, s.holds.take(d, 1), record)
		return
	}
	held := s.holds.take(d, 2)
	s.notifier.add(key, held, record)
	s.waker.recorded(key, held, record)
}

// readWakes takes due timers, or with a version, the threads that need its code.
func (s *Server) readWakes(feed *streams.Feed, version string) {
	reader := streams.Reader{Pace: s.pace, Take: func(d streams.Delivery, _ []byte) {
		if key, _ := s.store.ThreadOf(d.Subject); key != "" {
			s.waker.recheck(cause{key: key, source: fromWake, version: version}, s.holds.take(d, 1))
		} else {
			d.Ack()
		}
	}}
	if version == "" {
		reader.Remade = s.sweepSoon
	} else {
		_, err := feed.Ensure(s.ctx)
		s.warn("threads that need this process's Go code wait for now", err)
	}
	feed.Read(s.ctx, reader)
}
