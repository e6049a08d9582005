package streams

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"go.uber.org/zap"

	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/streams/internal/layout"
	"github.com/foldgraph/foldgraph/streams/internal/link"
)

const (
	noticeAge     = 7 * 24 * time.Hour
	noticeBytes   = 256 << 20
	rejectedAge   = 30 * 24 * time.Hour
	rejectedBytes = 64 << 20
	// trimShare is the part of a subject that goes to make room.
	trimShare = 10
)

// bounded is a stream that keeps messages for a time, within a size. When it is
// full, the subject that has the most messages loses its oldest, so a busy subject
// does not push out a quiet one.
type bounded struct {
	*Store
	config jetstream.StreamConfig
	share  layout.Share
}

func (s *Store) noticeStream() bounded {
	return bounded{Store: s, share: layout.ShareOfNotices, config: jetstream.StreamConfig{
		Name: s.names.NoticeStream(), Description: "foldgraph: run notices (derived)",
		Subjects: []string{s.names.Notice("*", "*")},
		MaxAge:   noticeAge, MaxBytes: noticeBytes, Discard: jetstream.DiscardNew, AllowAtomicPublish: true,
	}}
}

func (s *Store) rejectedStream() bounded {
	return bounded{Store: s, share: layout.ShareOfRejected, config: jetstream.StreamConfig{
		Name: s.names.RejectedStream(), Description: "foldgraph: messages that could not be used",
		Subjects: []string{s.names.Rejected("*")},
		MaxAge:   rejectedAge, MaxBytes: rejectedBytes, Discard: jetstream.DiscardNew,
	}}
}

// RecordRef names the record that a notice or a rejection is about, so that a deletion finds it.
type RecordRef struct {
	Key events.Key
	Seq uint64
}

// Receipt says where a message about a record was stored, for [Store.Retract].
type Receipt struct {
	stream string
	seq    uint64
}

// Notice tells of a run that has stopped.
type Notice struct {
	ID     string // the same for a repeat
	Graph  string
	Status events.Status
	Data   []byte
}

// PutNotice stores a notice, at least once.
func (s *Store) PutNotice(ctx context.Context, about RecordRef, n Notice) (Receipt, error) {
	subject := s.names.Notice(layout.Token(n.Graph), layout.Token(string(n.Status)))
	receipt, err := s.noticeStream().put(ctx, subject, layout.Token(n.ID), n.Data, about)
	if err != nil {
		return receipt, fmt.Errorf("store a notice: %w", err)
	}
	return receipt, nil
}

// Retract erases a message that was stored while its thread was being deleted.
func (s *Store) Retract(ctx context.Context, r Receipt) error {
	return link.UnlessNoStream(s.link.Remove(ctx, r.stream, r.seq, true))
}

// EnsureNotices creates the stream of notices if it is missing, so that consumers can bind to it.
func (s *Store) EnsureNotices(ctx context.Context) error { return s.noticeStream().create(ctx) }

// UpgradeNotices stops format 1's streams of notices and rejections from dropping messages by themselves,
// and lets the first take batches.
func (s *Store) UpgradeNotices(ctx context.Context) error {
	return errors.Join(s.noticeStream().upgrade(ctx), s.rejectedStream().upgrade(ctx))
}

func (b bounded) create(ctx context.Context) error {
	return b.shape().EnsureBounded(ctx, b.link, b.config, b.share)
}

func (b bounded) upgrade(ctx context.Context) error {
	info, err := b.link.FindStream(ctx, b.config, false)
	if err != nil {
		return link.UnlessNoStream(err)
	}
	if info.Config.Discard == jetstream.DiscardNew && info.Config.AllowAtomicPublish == b.config.AllowAtomicPublish {
		return nil
	}
	info.Config.Discard, info.Config.AllowAtomicPublish = jetstream.DiscardNew, b.config.AllowAtomicPublish
	return b.link.Do(ctx, func(ctx context.Context) error {
		_, err := b.link.JS.UpdateStream(ctx, info.Config)
		return err
	})
}

// put makes room if it must. The server drops a message whose ID it was given just before.
func (b bounded) put(ctx context.Context, subject, id string, data []byte, about RecordRef) (Receipt, error) {
	msg := &nats.Msg{Subject: subject, Data: data, Header: nats.Header{jetstream.MsgIDHeader: {id}}}
	if about.Key != "" {
		msg.Header.Set(layout.HeaderRecord, string(about.Key)+" "+strconv.FormatUint(about.Seq, 10))
	}
	if b.config.AllowAtomicPublish {
		seq, err := b.tryInGroup(ctx, b.config.Name, &outgoing{subject: subject, header: msg.Header, data: data})
		if err != nil || seq != 0 {
			return Receipt{b.config.Name, seq}, err
		}
	}
	seq, err := b.link.Put(ctx, msg, b.create)
	if !isAtItsLimit(err) {
		return Receipt{b.config.Name, seq}, err
	}
	b.trimming.Lock()
	defer b.trimming.Unlock()
	for {
		seq, err = b.link.Put(ctx, msg, b.create) // another may have made room
		if !isAtItsLimit(err) {
			return Receipt{b.config.Name, seq}, err
		}
		if err := b.trim(ctx); err != nil {
			return Receipt{}, err
		}
	}
}

// isAtItsLimit tells a stream's own limit from that of the server or the account.
func isAtItsLimit(err error) bool { return link.StoreFailed(err, "maximum") }

// trim drops the oldest messages of the subject that has the most.
func (b bounded) trim(ctx context.Context) error {
	var busiest string
	var most, dropped uint64
	err := b.link.Do(ctx, func(ctx context.Context) error {
		stream, err := b.link.JS.Stream(ctx, b.config.Name)
		if err != nil {
			return err
		}
		info, err := stream.Info(ctx, jetstream.WithSubjectFilter(">"))
		if err != nil {
			return err
		}
		most = 0
		for subject, count := range info.State.Subjects {
			if count > most {
				busiest, most = subject, count
			}
		}
		if most == 0 {
			return fmt.Errorf("%w for the stream %s", ErrTooLarge, b.config.Name)
		}
		dropped = max(most/trimShare, 1)
		return stream.Purge(ctx, jetstream.WithPurgeSubject(busiest), jetstream.WithPurgeKeep(most-dropped))
	})
	if err == nil {
		b.cfg.Logger.Warn("a stream is full, so the oldest messages of its busiest subject are dropped; "+
			"nats stream edit raises its limit",
			zap.String("stream", b.config.Name), zap.String("subject", busiest), zap.Uint64("dropped", dropped))
	}
	return err
}
