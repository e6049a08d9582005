package streams

import (
	"context"
	"hash/maphash"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/internal/layout"
	"github.com/foldgraph/foldgraph/internal/link"
)

// noticeIndex finds a thread's notices, whose subjects do not name it. It is
// built by the first deletion, and later ones read only what is new.
type noticeIndex struct {
	sync.Mutex
	last    link.Message // the last one read, without its data
	entries []indexedNotice
}

type indexedNotice struct{ thread, seq uint64 }

var noticeSeed = maphash.MakeSeed()

// dropNotices removes the notices about a thread's records below a sequence.
func (s *Store) dropNotices(ctx context.Context, key events.Key, below uint64, erase bool) error {
	seqs, err := s.noticesOf(ctx, key)
	for _, seq := range seqs {
		var m link.Message
		if m, err = s.link.Get(ctx, s.names.NoticeStream(), link.Selector{Seq: seq}); err != nil {
			break
		}
		if about, record := aboutOf(&m); about == key && record < below {
			if err = s.link.Remove(ctx, s.names.NoticeStream(), seq, erase); err != nil {
				break
			}
		}
	}
	return link.UnlessNoStream(err)
}

func aboutOf(notice *link.Message) (events.Key, uint64) {
	key, digits, _ := strings.Cut(notice.Header.Get(layout.HeaderRecord), " ")
	seq, _ := strconv.ParseUint(digits, 10, 64) // a stranger's message is about no thread
	return events.Key(key), seq
}

func (s *Store) noticesOf(ctx context.Context, key events.Key) (seqs []uint64, _ error) {
	index := &s.notices
	index.Lock()
	defer index.Unlock()
	info, err := s.link.FindStream(ctx, jetstream.StreamConfig{Name: s.names.NoticeStream()}, false)
	if err != nil {
		return nil, err
	}
	if info.Created.After(index.last.Time) || info.State.LastSeq < index.last.Seq { // it has been made anew
		index.last, index.entries = link.Message{}, nil
	}
	index.entries = slices.DeleteFunc(index.entries, func(n indexedNotice) bool { return n.seq < info.State.FirstSeq })
	for m, err := range merge(ctx, bySequence, s.scan(info.Config.Name, ">", index.last.Seq, info.State.LastSeq)) {
		if err != nil {
			return nil, err
		}
		about, _ := aboutOf(&m)
		index.last = link.Message{Seq: m.Seq, Time: m.Time}
		index.entries = append(index.entries, indexedNotice{maphash.Comparable(noticeSeed, about), m.Seq})
	}
	wanted := maphash.Comparable(noticeSeed, key)
	for _, n := range index.entries {
		if n.thread == wanted {
			seqs = append(seqs, n.seq)
		}
	}
	return seqs, nil
}
