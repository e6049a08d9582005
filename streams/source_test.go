package streams_test

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/foldgraph/foldgraph/internal/natstest"
	"github.com/foldgraph/foldgraph/streams"
)

var orders = streams.Trigger{Graph: "g", Name: "each", Stream: "ORDERS", Subject: "orders"}

// ordersSource stores some messages, and returns their source and its consumer.
func ordersSource(t *testing.T, s *streams.Store, count int) (*streams.Source, jetstream.Consumer) {
	stream := must(s.JetStream().CreateStream(t.Context(), jetstream.StreamConfig{Name: "ORDERS", Subjects: []string{"orders"}}))
	for range count {
		must(s.JetStream().PublishAsync("orders", nil))
	}
	<-s.JetStream().PublishAsyncComplete()
	source := s.Source(orders, time.Time{})
	check(t, source.Ensure(t.Context()))
	return source, must(stream.Consumer(t.Context(), <-stream.ConsumerNames(t.Context()).Name()))
}

// batchesOf reads a source as a trigger does, and sends the range of each batch.
func batchesOf(t *testing.T, s *streams.Store, source *streams.Source) <-chan string {
	ranges := make(chan string, 1000)
	ctx, stop := context.WithCancel(t.Context())
	var reading sync.WaitGroup
	t.Cleanup(func() { stop(); reading.Wait() })
	take := func(p streams.Position, batch []streams.Message) bool {
		last := batch[len(batch)-1]
		p.Stream, p.Sequence, p.Time = "ORDERS", last.Seq, last.Time
		ranges <- fmt.Sprintf("%d to %d: %d", batch[0].Seq, last.Seq, len(batch))
		_, err := s.SetPosition(ctx, orders, p)
		return err == nil
	}
	reading.Go(func() {
		source.ReadBatches(ctx, streams.BatchReader{Take: take, Failed: func(err error) { t.Log(err) }})
	})
	return ranges
}

func TestNoMessageOvertakesOneThatAnotherServiceHolds(t *testing.T) {
	everywhere(t, func(t *testing.T, s *streams.Store) {
		source, consumer := ordersSource(t, s, 5)
		held := <-must(consumer.Fetch(1, jetstream.FetchPriorityGroup("services"))).Messages()
		batches := batchesOf(t, s, source)
		natstest.Eventually(t, "the later messages to be delivered", func() bool {
			check(t, held.InProgress())
			return must(consumer.Info(t.Context())).NumAckPending == 5
		})
		check(t, held.Nak())
		same(t, []string{<-batches}, "1 to 5: 5")
		natstest.Eventually(t, "the acknowledgements", func() bool { return must(consumer.Info(t.Context())).NumAckPending == 0 })
	})
}

func TestAMessageThatLeavesItsStreamDoesNotStandInForOneThatAnotherServiceHolds(t *testing.T) {
	everywhere(t, func(t *testing.T, s *streams.Store) {
		source, consumer := ordersSource(t, s, 2)
		held := <-must(consumer.Fetch(1, jetstream.FetchPriorityGroup("services"))).Messages()
		batches := batchesOf(t, s, source)
		awaitOutstanding := func(count int) {
			natstest.Eventually(t, "the outstanding messages", func() bool {
				check(t, held.InProgress())
				return must(consumer.Info(t.Context())).NumAckPending == count || len(batches) > 0
			})
		}
		awaitOutstanding(2)
		check(t, must(s.JetStream().Stream(t.Context(), "ORDERS")).DeleteMsg(t.Context(), 2))
		awaitOutstanding(1)
		for count := 2; count <= 3; count++ { // the reader has judged the first once it has pulled the second
			must(s.JetStream().Publish(t.Context(), "orders", nil))
			awaitOutstanding(count)
		}
		check(t, held.Nak())
		same(t, []string{<-batches}, "1 to 4: 4")
	})
}

func TestAConsumerOfFormat1ComesToDeliverBatches(t *testing.T) {
	everywhere(t, func(t *testing.T, s *streams.Store) {
		source, consumer := ordersSource(t, s, 300)
		name := consumer.CachedInfo().Name
		check(t, s.JetStream().DeleteConsumer(t.Context(), "ORDERS", name))
		must(s.JetStream().CreateConsumer(t.Context(), "ORDERS", jetstream.ConsumerConfig{
			Durable: name, FilterSubject: "orders", MaxAckPending: 1, AckWait: streams.HoldFor,
		}))
		check(t, source.Ensure(t.Context()))
		batches := batchesOf(t, s, source)
		for count := 1; !strings.Contains(<-batches, " to 300:"); count++ {
			if count > 10 {
				t.Fatal("300 stored messages come in more than 10 batches")
			}
		}
	})
}

func TestAnIdleServiceDoesNotHoldUpTheOneThatReads(t *testing.T) {
	everywhere(t, func(t *testing.T, s *streams.Store) {
		source, consumer := ordersSource(t, s, 1)
		batches := batchesOf(t, s, source)
		same(t, []string{<-batches}, "1 to 1: 1")
		must(consumer.Fetch(100, jetstream.FetchPriorityGroup("services"), jetstream.FetchMaxWait(time.Hour)))
		for _, want := range []string{"2 to 2: 1", "3 to 3: 1"} {
			must(s.JetStream().Publish(t.Context(), "orders", nil))
			same(t, []string{<-batches}, want)
		}
	})
}

// A server saves a consumer's state a moment after it delivers, so a kill takes that state back.
func TestAMessageThatTheServerForgetsDoesNotStandInForOneThatAnotherServiceHolds(t *testing.T) {
	t.Parallel()
	server := natstest.NewServer(t)
	s := natstest.Open(t, streams.Config{URL: server.URL()})
	source, consumer := ordersSource(t, s, 3)
	held := <-must(consumer.Fetch(1, jetstream.FetchPriorityGroup("services"))).Messages()
	server.Stop()
	stateFile := must(filepath.Glob(filepath.Join(server.Dir(), "jetstream/*/streams/ORDERS/obs/*/o.dat")))[0]
	earlier := must(os.ReadFile(stateFile))
	server.Start()

	batches := batchesOf(t, s, source)
	natstest.Eventually(t, "the later messages to be delivered", func() bool {
		check(t, held.InProgress())
		info, err := consumer.Info(t.Context())
		return err == nil && info.Delivered.Stream == 3
	})
	server.Stop()
	check(t, os.WriteFile(stateFile, earlier, 0o600))
	server.Start()
	if first := <-batches; !strings.HasPrefix(first, "1 to ") {
		t.Errorf("the first batch is %s", first)
	}
}
