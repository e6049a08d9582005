package streams_test

import (
	"testing"
	"time"

	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/internal/natstest"
	"github.com/foldgraph/foldgraph/streams"
)

func TestASecondAnswerIsNotTakenForAnotherCalls(t *testing.T) {
	t.Parallel()
	url, key := natstest.NewServer(t).URL(), events.KeyOf("t")
	s, other := natstest.Open(t, streams.Config{URL: url}), natstest.Connect(t, url)
	records := must(other.SubscribeSync("fg.barrier.>"))
	check(t, other.Flush())
	var head uint64
	for _, second := range []string{`{"error":{"code":404,"err_code":10037}}`, `{"stream":"FG_EVENTS","seq":999}`} {
		for _, record := range numbered(second, 3) {
			seq := commit(t, s, key, head, record)
			check(t, must(records.NextMsg(time.Minute)).Respond([]byte(second)))
			check(t, other.Flush())
			check(t, s.Conn().Flush())
			head++
			same(t, []uint64{seq, must(s.Head(t.Context(), key)).Seq}, head, head)
		}
	}
}
