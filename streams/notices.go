package streams

import (
	"context"
	"errors"
	"fmt"
	"hash/maphash"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/foldgraph/foldgraph/events"
)

const (
	noticeAge   = 7 * 24 * time.Hour
	noticeBytes = 256 << 20
	// headerRecord holds the thread's key and the sequence of the record that a notice is about.
	headerRecord = "Fg-Record"
)

func (n names) noticeStream() string { return n.upper + "RUNS" }
func (n names) notice(graph, status string) string {
	return n.prefix + "run." + graph + "." + status
}

// bounded returns a derived stream's limit in bytes, which the server sets aside.
func (s *Store) bounded(most int64) int64 {
	if s.cfg.MaxBytes > 0 {
		return max(min(most, s.cfg.MaxBytes/16), 1)
	}
	return most
}

// deriveBounded falls back on a limit in messages where the space cannot be set aside.
func (s *Store) deriveBounded(ctx context.Context, config jetstream.StreamConfig, bytes int64) error {
	config.MaxBytes = s.bounded(bytes)
	err := s.derive(ctx, config)
	if errors.Is(err, ErrFull) {
		config.MaxBytes, config.MaxMsgs = 0, 10_000
		err = s.derive(ctx, config)
	}
	return err
}

// EnsureNotices makes sure that the stream of run notices exists.
func (s *Store) EnsureNotices(ctx context.Context) error {
	return s.deriveBounded(ctx, jetstream.StreamConfig{
		Name: s.names.noticeStream(), Description: "foldgraph: run notices (derived)",
		Subjects: []string{s.names.notice("*", "*")}, MaxAge: noticeAge,
	}, noticeBytes)
}

// Notify stores a notice about the record at seq. If the thread is deleted
// meanwhile, it leaves none.
func (s *Store) Notify(ctx context.Context, record *events.Header, seq uint64, notice []byte) error {
	key := events.KeyOf(record.Thread)
	if err := s.mayChange(key); err != nil {
		return err
	}
	m := &outgoing{subject: s.names.notice(token(record.Graph), token(string(record.Status))), data: notice}
	m.set(jetstream.MsgIDHeader, token(record.ID))
	m.set(headerRecord, string(key)+" "+strconv.FormatUint(seq, 10))
	if err := s.storeAll(ctx, []*outgoing{m}, s.EnsureNotices); err != nil {
		return fmt.Errorf("store a notice: %w", err)
	}
	// A deletion commits its tombstone and then looks for notices, so one of us sees the other.
	deleted, err := s.deletedSince(ctx, key, seq)
	if err != nil || !deleted {
		return err
	}
	return unlessNoStream(s.remove(ctx, s.names.noticeStream(), m.seq, true))
}

func (s *Store) deletedSince(ctx context.Context, key events.Key, seq uint64) (bool, error) {
	head, err := s.last(ctx, s.streamFor(key), s.names.barrier(key))
	if err != nil || head.seq == seq || events.IsTombstone(head.data) {
		return head.seq != seq, err
	}
	record, err := s.get(ctx, s.streamFor(key), selector{Seq: seq})
	return record.seq == 0, err
}

// noticeIndex finds a thread's notices, whose subjects do not name it. It is
// built by the first deletion, and later ones read only what is new.
type noticeIndex struct {
	sync.Mutex
	last    message // the last one read, without its data
	entries []indexedNotice
}

type indexedNotice struct{ thread, seq uint64 }

var noticeSeed = maphash.MakeSeed()

// dropNotices removes the notices about a thread's records below a sequence.
func (s *Store) dropNotices(ctx context.Context, key events.Key, below uint64, erase bool) error {
	seqs, err := s.noticesOf(ctx, key)
	for _, seq := range seqs {
		var m message
		if m, err = s.get(ctx, s.names.noticeStream(), selector{Seq: seq}); err != nil {
			break
		}
		if about, record := aboutOf(&m); about == key && record < below {
			if err = s.remove(ctx, s.names.noticeStream(), seq, erase); err != nil {
				break
			}
		}
	}
	return unlessNoStream(err)
}

func aboutOf(notice *message) (events.Key, uint64) {
	key, digits, _ := strings.Cut(notice.header.Get(headerRecord), " ")
	seq, _ := strconv.ParseUint(digits, 10, 64) // a stranger's message is about no thread
	return events.Key(key), seq
}

func (s *Store) noticesOf(ctx context.Context, key events.Key) (seqs []uint64, _ error) {
	index := &s.notices
	index.Lock()
	defer index.Unlock()
	info, err := s.findStream(ctx, jetstream.StreamConfig{Name: s.names.noticeStream()}, false)
	if err != nil {
		return nil, err
	}
	if info.Created.After(index.last.time) || info.State.LastSeq < index.last.seq { // it has been made anew
		index.last, index.entries = message{}, nil
	}
	index.entries = slices.DeleteFunc(index.entries, func(n indexedNotice) bool { return n.seq < info.State.FirstSeq })
	for m, err := range merge(ctx, bySequence, s.scan(info.Config.Name, ">", index.last.seq, info.State.LastSeq)) {
		if err != nil {
			return nil, err
		}
		about, _ := aboutOf(&m)
		index.last = message{seq: m.seq, time: m.time}
		index.entries = append(index.entries, indexedNotice{maphash.Comparable(noticeSeed, about), m.seq})
	}
	wanted := maphash.Comparable(noticeSeed, key)
	for _, n := range index.entries {
		if n.thread == wanted {
			seqs = append(seqs, n.seq)
		}
	}
	return seqs, nil
}
