package streams

import (
	"context"
	"hash/maphash"
	"strconv"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/streams/internal/layout"
	"github.com/foldgraph/foldgraph/streams/internal/link"
)

// emitNoticesDue names the records up to the cut that a fold service has yet to tell the outside of.
func (d *dumping) emitNoticesDue(ctx context.Context) error {
	var sent map[uint64]bool // read only if some record needs it
	for partition, feed := range d.Partitions() {
		done, since, err := feed.settled(ctx)
		if err != nil {
			return err
		}
		records := d.scan(feed.stream, d.names.BarriersIn(strconv.Itoa(partition)),
			done, d.cut.events[d.names.StreamOf[partition]])
		err = eachMessage(merge(ctx, bySequence, records), func(m *link.Message) error {
			if m.Time.Before(since) || layout.IsStaged(m.Header) {
				return nil
			}
			item, err := d.eventItem(ctx, m)
			if err != nil || !d.MayHaveNotice(item.Data) {
				return err
			}
			if sent == nil {
				sent, err = d.sentNotices(ctx)
			}
			header, unread := events.ParseHeader(item.Data)
			if err != nil || unread != nil || sent[maphash.String(noticeSeed, layout.Token(header.ID))] {
				return err
			}
			return d.Each(Item{Type: ItemNoticeDue, Name: item.Name, Seq: item.Seq})
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// settled says which events of a partition no fold service will be given: those up to a sequence, or before a time.
func (f *Feed) settled(ctx context.Context) (upTo uint64, before time.Time, _ error) {
	consumer, err := f.store.link.Consumer(ctx, f.stream, f.name)
	if link.IsNoConsumer(err) {
		return 0, time.Now().Add(-partitionLookBack), nil
	}
	if err != nil {
		return 0, before, err
	}
	info := consumer.CachedInfo()
	if info.Config.OptStartTime != nil {
		before = *info.Config.OptStartTime
	}
	return max(info.AckFloor.Stream, max(info.Config.OptStartSeq, 1)-1), before, nil
}

// sentNotices returns the hashes of their IDs.
func (s *Store) sentNotices(ctx context.Context) (map[uint64]bool, error) {
	sent := map[uint64]bool{}
	err := eachMessage(s.messages(ctx, s.names.NoticeStream(), ">", 0), func(m *link.Message) error {
		sent[maphash.String(noticeSeed, m.Header.Get(jetstream.MsgIDHeader))] = true
		return nil
	})
	return sent, err
}
