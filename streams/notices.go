package streams

import (
	"context"
	"encoding/json"
	"hash/maphash"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/streams/internal/layout"
	"github.com/foldgraph/foldgraph/streams/internal/link"
)

// noticeIndex finds a thread's notices, and the notes of its messages that were set
// aside, whose subjects do not name it. It is built by the first deletion, and later
// ones read only what is new.
type noticeIndex struct {
	sync.Mutex
	byStream map[string]*streamIndex
}

type streamIndex struct {
	last    link.Message // the last one read, without its data
	entries []indexedNotice
}

type indexedNotice struct{ thread, seq uint64 }

var noticeSeed = maphash.MakeSeed()

func (s *Store) noticeStreams() []string {
	return []string{s.names.NoticeStream(), s.names.RejectedStream()}
}

// dropNotices removes the notices and notes about the thread that a tombstone ends.
func (s *Store) dropNotices(ctx context.Context, key events.Key, end deletion, erase bool) error {
	for _, stream := range s.noticeStreams() {
		if err := link.UnlessNoStream(s.dropNoticesIn(ctx, stream, key, end, erase)); err != nil {
			return err
		}
	}
	return nil
}

func (s *Store) dropNoticesIn(ctx context.Context, stream string, key events.Key, end deletion, erase bool) error {
	wanted := maphash.Comparable(noticeSeed, key)
	found, err := s.findNotices(ctx, stream, func(thread uint64) bool { return thread == wanted })
	if err != nil {
		return err
	}
	for _, entry := range found {
		m, err := s.link.Get(ctx, stream, link.Selector{Seq: entry.seq})
		if err != nil {
			return err
		}
		about, event := aboutOf(&m)
		earlier := event < end.seq
		if event == 0 {
			earlier = m.Time.Before(end.time)
		}
		if about != key || !earlier {
			continue
		}
		if err := s.link.Remove(ctx, stream, entry.seq, erase); err != nil {
			return err
		}
	}
	return nil
}

// aboutOf returns the thread that a notice or a note is about, and the sequence of its event, or 0.
func aboutOf(m *link.Message) (events.Key, uint64) {
	if header := m.Header.Get(layout.HeaderRecord); header != "" {
		key, digits, _ := strings.Cut(header, " ")
		seq, _ := strconv.ParseUint(digits, 10, 64) // a stranger's message is about no thread
		return events.Key(key), seq
	}
	var note struct {
		Thread  string `json:"thread"`
		Subject string `json:"subject"`
	}
	_ = json.Unmarshal(m.Data, &note) // likewise
	if note.Thread != "" {
		return events.KeyOf(note.Thread), 0
	}
	return events.Key(layout.LastToken(note.Subject)), 0
}

// findNotices returns the entries whose hash of a thread's key is wanted. Some may have been removed.
func (s *Store) findNotices(
	ctx context.Context, stream string, wanted func(thread uint64) bool,
) ([]indexedNotice, error) {
	s.notices.Lock()
	defer s.notices.Unlock()
	info, err := s.link.FindStream(ctx, jetstream.StreamConfig{Name: stream}, false)
	if err != nil {
		return nil, err
	}
	if s.notices.byStream == nil {
		s.notices.byStream = map[string]*streamIndex{}
	}
	index := s.notices.byStream[stream]
	// The stream may have been made anew.
	if index == nil || info.Created.After(index.last.Time) || info.State.LastSeq < index.last.Seq {
		index = &streamIndex{}
		s.notices.byStream[stream] = index
	}
	index.entries = slices.DeleteFunc(index.entries, func(n indexedNotice) bool { return n.seq < info.State.FirstSeq })
	for m, err := range merge(ctx, bySequence, s.scan(stream, ">", index.last.Seq, info.State.LastSeq)) {
		if err != nil {
			return nil, err
		}
		about, _ := aboutOf(&m)
		index.last = link.Message{Seq: m.Seq, Time: m.Time}
		index.entries = append(index.entries, indexedNotice{maphash.Comparable(noticeSeed, about), m.Seq})
	}
	var found []indexedNotice
	for _, entry := range index.entries {
		if wanted(entry.thread) {
			found = append(found, entry)
		}
	}
	return found, nil
}

// withNotices returns those of the keys that a notice or a note is about.
func (s *Store) withNotices(ctx context.Context, keys []events.Key) (map[events.Key]bool, error) {
	byHash := make(map[uint64]events.Key, len(keys))
	for _, key := range keys {
		byHash[maphash.Comparable(noticeSeed, key)] = key
	}
	having := map[events.Key]bool{}
	for _, stream := range s.noticeStreams() {
		found, err := s.findNotices(ctx, stream, func(thread uint64) bool { return byHash[thread] != "" })
		if err := link.UnlessNoStream(err); err != nil {
			return nil, err
		}
		for _, entry := range found {
			m, err := s.link.Get(ctx, stream, link.Selector{Seq: entry.seq})
			if err != nil {
				return nil, err
			}
			if m.Seq != 0 {
				having[byHash[entry.thread]] = true
			}
		}
	}
	return having, nil
}
