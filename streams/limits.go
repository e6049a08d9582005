package streams

import (
	"context"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/streams/internal/layout"
	"github.com/foldgraph/foldgraph/streams/internal/link"
)

// LimitMemory is how long the state of a limit is kept after its last change.
const LimitMemory = 7 * 24 * time.Hour

func (s *Store) createLimits(ctx context.Context) error {
	return s.shape().EnsureDerived(ctx, s.link, jetstream.StreamConfig{
		Name: s.names.LimitStream(), Description: "foldgraph: limits across threads (derived)",
		Subjects: []string{s.names.Limit("*")}, MaxMsgsPerSubject: 1, MaxAge: LimitMemory,
	}, layout.ShareOfLimits)
}

// LimitState returns a limit's state from the stream's leader. Its Seq is 0 if there is none.
func (s *Store) LimitState(ctx context.Context, id events.Key) (Revision, error) {
	m, err := s.link.Last(ctx, s.names.LimitStream(), s.names.Limit(id))
	if link.IsNoStream(err) {
		return Revision{}, s.createLimits(ctx)
	}
	return Revision{Key: m.Subject, Seq: m.Seq, Data: m.Data}, err
}

// PutLimitState replaces the state that is at expect, or fails with [ErrConflict]. A put whose
// acknowledgement was lost is a conflict too, so what it has taken must be safe to leave unused.
func (s *Store) PutLimitState(ctx context.Context, id events.Key, expect uint64, data []byte) error {
	if err := s.writable(); err != nil {
		return err
	}
	m := &outgoing{subject: s.names.Limit(id), data: data}
	m.expect(expect)
	_, err := s.link.Put(ctx, &nats.Msg{Subject: m.subject, Header: m.header, Data: data}, s.createLimits)
	if link.CodeOf(err) == link.CodeWrongLastSequence {
		return ErrConflict
	}
	return err
}

// SendLimitNews sends a message to every process that uses limits. It may be lost.
func (s *Store) SendLimitNews(data []byte) {
	if s.link.Conn.IsConnected() {
		_ = s.link.Conn.Publish(s.names.LimitNews(), data)
	}
}

// OnLimitNews passes on each [Store.SendLimitNews] until stop is called.
func (s *Store) OnLimitNews(hear func(data []byte)) (stop func(), err error) {
	_, stop, err = s.subscribe(s.names.LimitNews(), "", func(msg *nats.Msg) { hear(msg.Data) })
	return stop, err
}

// DeploymentSeq changes with each deployment of any graph.
func (s *Store) DeploymentSeq(ctx context.Context) (uint64, error) {
	m, err := s.link.Last(ctx, s.names.DataStream(), s.names.Deployment("*"))
	return m.Seq, err
}
