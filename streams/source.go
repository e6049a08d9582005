package streams

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/internal/leaf/clock"
	"github.com/foldgraph/foldgraph/streams/internal/layout"
	"github.com/foldgraph/foldgraph/streams/internal/link"
)

const (
	// sourceWindow is the most messages of a trigger that are under way at once.
	sourceWindow = 256
	// clockSkew is how far a message's time may lie before that of the one it follows.
	clockSkew = time.Minute
)

// Source is the consumer of a trigger's messages.
type Source struct {
	*Feed
	trigger Trigger
}

// Message is one that a [Source] delivers.
type Message struct {
	Delivery
	Data []byte
}

// Source returns the consumer of a trigger's messages. It has none from before since, unless the
// stream is a work queue. When it is made again, it starts a little before the trigger's position.
func (s *Store) Source(t Trigger, since time.Time) *Source {
	// The subject is in the name, so that another filter is another consumer.
	identity := events.KeyOf(fmt.Sprintf("%q %q %q", t.Graph, t.Name, t.Subject))
	name := fmt.Sprintf("%s-%.40s-%.40s-%.8s", s.Namespace(), layout.Token(t.Graph), layout.Token(t.Name), identity)
	configure := func(ctx context.Context) (jetstream.ConsumerConfig, error) { return s.sourceConfig(ctx, t, since) }
	feed := &Feed{store: s, stream: t.Stream, name: name, configure: configure, outlives: true, pinned: true, grouped: true}
	return &Source{trigger: t, Feed: feed}
}

func (s *Store) sourceConfig(ctx context.Context, t Trigger, since time.Time) (jetstream.ConsumerConfig, error) {
	config := jetstream.ConsumerConfig{Description: "foldgraph: a trigger (derived)", FilterSubject: t.Subject}
	info, err := s.link.FindStream(ctx, jetstream.StreamConfig{Name: t.Stream}, false)
	if link.IsNoStream(err) {
		err = fmt.Errorf("%w; the trigger %q of %q waits until the stream is created", ErrNotFound, t.Name, t.Graph)
	}
	if err != nil {
		return config, err
	}
	config.MaxAckPending = sourceWindow
	if allowed := info.Config.ConsumerLimits.MaxAckPending; allowed > 0 {
		config.MaxAckPending = min(sourceWindow, allowed)
	}
	position, err := s.Position(ctx, t)
	if position.Stream == t.Stream && position.Time.Add(-clockSkew).After(since) {
		since = position.Time.Add(-clockSkew)
	}
	if !since.IsZero() && info.Config.Retention != jetstream.WorkQueuePolicy {
		config.DeliverPolicy, config.OptStartTime = jetstream.DeliverByStartTimePolicy, &since
	}
	return config, err
}

// BatchReader takes what a [Source] delivers.
type BatchReader struct {
	// Take is given the messages that follow the position, in order and with none left out. It reports
	// whether it has moved the position past them. Another service may be given some of them too.
	Take func(from Position, batch []Message) bool
	// Failed is told why the consumer cannot be read for now.
	Failed func(error)
}

// ReadBatches pulls until ctx ends or the store closes.
//
// A service that dies leaves messages unacknowledged, and the server delivers later ones before those
// come again. So a batch is handed over only when it is all that the consumer has unacknowledged.
func (s *Source) ReadBatches(ctx context.Context, reader BatchReader) {
	b := &batcher{Source: s, BatchReader: reader, held: map[uint64]Message{}}
	defer b.returnAll()
	s.Read(ctx, FeedReader{Take: b.add, Failed: reader.Failed, Pace: b.beforePull})
}

// batcher is one call of [Source.ReadBatches].
type batcher struct {
	*Source
	BatchReader
	held map[uint64]Message
	// created tells the consumer that delivered them from one that has replaced it.
	created time.Time
	failure string
}

func (b *batcher) add(d Delivery, data []byte) { b.held[d.Seq] = Message{d, data} }

func (b *batcher) beforePull(ctx context.Context) {
	err := b.handOver(ctx)
	switch {
	case err == nil:
		b.failure = ""
	case ctx.Err() == nil && !link.IsNoConsumer(err) && err.Error() != b.failure: // a pull reports a missing consumer
		b.failure = err.Error()
		b.Failed(err)
	}
}

// handOver gives the held messages to the reader, unless others are outstanding.
func (b *batcher) handOver(ctx context.Context) error {
	for len(b.held) > 0 || b.created.IsZero() {
		consumer, err := b.look(ctx)
		if err != nil || len(b.held) == 0 {
			return err
		}
		// Read second: a message is acknowledged only once the position covers it, so those that it
		// does not cover were all among the outstanding ones.
		position, err := b.store.Position(ctx, b.trigger)
		if err != nil {
			return err
		}
		batch := slices.SortedFunc(maps.Values(b.held), func(x, y Message) int { return cmp.Compare(x.Seq, y.Seq) })
		done := slices.DeleteFunc(slices.Clone(batch), func(m Message) bool { return !position.Covers(b.stream, m.Delivery) })
		if len(done) == 0 {
			whole, err := b.isAllOutstanding(ctx, consumer, batch)
			if !whole || !b.take(ctx, position, batch) {
				return err
			}
			done = batch
		}
		b.acknowledge(ctx, done)
	}
	return nil
}

// look returns the consumer's state, and lets go of the messages of one that it has replaced.
func (b *batcher) look(ctx context.Context) (*jetstream.ConsumerInfo, error) {
	consumer, err := b.store.link.Consumer(ctx, b.stream, b.name)
	if err != nil {
		return nil, err
	}
	info := consumer.CachedInfo()
	if !info.Created.Equal(b.created) {
		b.returnAll()
	}
	b.created = info.Created
	b.maxBatch = min(info.Config.MaxAckPending, cmp.Or(info.Config.MaxRequestBatch, pullBatch))
	return info, nil
}

// isAllOutstanding reports whether a batch has every message that the consumer had unacknowledged.
func (b *batcher) isAllOutstanding(ctx context.Context, info *jetstream.ConsumerInfo, batch []Message) (bool, error) {
	// A server that was killed forgets its last deliveries, and does not count them until it repeats them.
	forgotten := batch[len(batch)-1].Seq > info.Delivered.Stream
	if forgotten || info.NumAckPending > len(batch) {
		return false, nil
	}
	floor := info.AckFloor.Consumer
	isEarlier := func(m Message) bool { return m.nth <= floor }
	if info.Delivered.Consumer == floor+uint64(len(batch)) && !slices.ContainsFunc(batch, isEarlier) {
		return true, nil // every delivery since the floor came here
	}
	// The consumer stops counting a message that leaves its stream, so one that has must not make up the number.
	unmatched := info.NumAckPending
	for _, m := range batch {
		stored, err := b.store.link.Get(ctx, b.stream, link.Selector{Seq: m.Seq})
		if err != nil {
			return false, err
		}
		if stored.Seq != 0 {
			unmatched--
		}
	}
	return unmatched <= 0, nil
}

func (b *batcher) take(ctx context.Context, from Position, batch []Message) bool {
	ctx, taken := context.WithCancel(ctx)
	defer taken()
	go func() {
		for clock.Sleep(ctx, HoldFor/3) {
			for _, m := range batch {
				m.Hold()
			}
		}
	}()
	return b.Take(from, batch)
}

// acknowledge waits for the server to have taken the last, so that none of them counts as outstanding.
func (b *batcher) acknowledge(ctx context.Context, messages []Message) {
	for _, m := range messages {
		delete(b.held, m.Seq)
	}
	last := len(messages) - 1
	for _, m := range messages[:last] {
		m.Ack()
	}
	ctx, cancel := context.WithTimeout(ctx, HoldFor)
	defer cancel()
	// If this is lost the message comes again, and the position covers it.
	_, _ = b.store.link.Conn.RequestWithContext(ctx, messages[last].reply, []byte("+ACK"))
}

func (b *batcher) returnAll() {
	for _, m := range b.held {
		m.Return()
	}
	clear(b.held)
}
