//go:build unix

package e2e

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"time"

	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/streams"
	"github.com/nats-io/nats.go/jetstream"
)

// checkNotices requires a notice for each record at which a run stopped.
func (c *faultCluster) checkNotices(leastRuns int) {
	owed := c.stops()
	total := len(owed)
	if total < leastRuns {
		c.t.Errorf("the log has %d stops, and there were at least %d runs", total, leastRuns)
	}
	next := uint64(1)
	for deadline := time.Now().Add(patience); len(owed) > 0 && time.Now().Before(deadline); {
		var m *jetstream.RawStreamMsg
		err := c.store.Retry(c.t.Context(), func(ctx context.Context) error {
			stream, err := c.store.JetStream().Stream(ctx, "FG_RUNS")
			if err == nil {
				m, err = stream.GetMsg(ctx, next, jetstream.WithGetMsgSubject("fg.run.>"))
			}
			return err
		})
		if errors.Is(err, jetstream.ErrMsgNotFound) {
			time.Sleep(100 * time.Millisecond)
			continue
		}
		c.check(err)
		var notice events.Result
		c.check(events.Unmarshal(m.Data, &notice))
		if owed[notice.Head] == fmt.Sprint(notice.Thread, " ", notice.Status) {
			delete(owed, notice.Head)
		}
		next = m.Sequence + 1
	}
	for stop := range maps.Values(owed) {
		c.t.Errorf("no notice came for %s", stop)
	}
	c.t.Logf("%d of %d stops have their notice", total-len(owed), total)
}

// stops gives the thread and the status of each record that stopped a run, by its digest.
func (c *faultCluster) stops() map[events.Digest]string {
	stops := map[events.Digest]string{}
	for head, err := range c.store.Heads(c.t.Context()) {
		c.check(err)
		for event, err := range c.store.Read(c.t.Context(), head.Key, streams.Query{Want: streams.Records}) {
			c.check(err)
			record, err := events.ParseRecord(event.Data)
			c.check(err)
			if record.Type == events.TypePause || record.Source == events.SourceLoop && record.Status == events.Done {
				stops[events.DigestOf(event.Data)] = fmt.Sprint(record.Thread, " ", record.Status)
			}
		}
	}
	return stops
}
