package streams

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/internal/leaf/clock"
	"github.com/foldgraph/foldgraph/streams/internal/layout"
	"github.com/foldgraph/foldgraph/streams/internal/link"
)

// HoldFor is how long a [Delivery] stays with its holder after the last sign of life.
const HoldFor = 3 * time.Second

const (
	pullBatch  = 256
	pullBytes  = 2 << 20
	pullExpiry = time.Second
	pullPause  = 250 * time.Millisecond
	// promptMessages are delivered with no pause, after a quiet time. A run of one step has fewer.
	promptMessages = 4
	pinGroup       = "services"
	headerPin      = "Nats-Pin-Id"
)

// Delivery is a message of a [Feed]. It comes again, here or elsewhere, until it
// is acknowledged, so a lost Ack, Hold or Return costs only time.
type Delivery struct {
	Subject string
	Seq     uint64
	Header  map[string][]string
	Time    time.Time // when it was stored
	Again   bool      // it has been delivered before

	// Key is the thread of an event or a wake-up. It is empty for a subject that no thread is read from.
	Key events.Key
	// IsRecord is false for a write, and for a record of a copy that may not have finished.
	IsRecord bool
	// IsPointer means that the message only names an event which is too large for one.
	IsPointer bool

	conn  *nats.Conn
	reply string
	nth   uint64 // among all of its consumer's deliveries
}

// Ack says that the message needs nothing more.
func (d Delivery) Ack() { d.answer("+ACK") }

// Hold keeps the message for another [HoldFor].
func (d Delivery) Hold() { d.answer("+WPI") }

// Return hands the message to whoever pulls next.
func (d Delivery) Return() { d.answer("-NAK") }

func (d Delivery) answer(verb string) {
	if d.conn.IsConnected() {
		_ = d.conn.Publish(d.reply, []byte(verb))
	}
}

// Feed is a durable consumer that makes itself again when it is lost. One
// goroutine at a time may use it.
//
// It pulls by hand, because the client library would take a worker's message
// that has a Status header for the server's own, and never hand it over.
type Feed struct {
	store        *Store
	stream, name string
	// configure readies the consumer's stream and describes the consumer, whenever that is missing.
	configure func(context.Context) (jetstream.ConsumerConfig, error)
	// outlives means that the consumer is on a user's stream, and so may be from before a restore.
	outlives bool
	pinned   bool
	pin      string
	maxBatch int // the consumer's bound on one pull, which a server's limits may set; 0 is none
	// grouped means that a pull ends as soon as it has the messages that wait, and does not stay open for more.
	grouped bool
	// gather is the pause between the groups of a busy feed.
	gather time.Duration
}

// FeedReader takes what a [Feed] delivers. Take and Failed are needed.
type FeedReader struct {
	// Take is called with one message at a time.
	Take func(d Delivery, data []byte)
	// Failed is told why the consumer cannot be read for now, once for each cause in a row.
	Failed func(error)
	// Pace may block, to put off the next pull.
	Pace func(context.Context)
	// Remade is called after the consumer was found missing.
	Remade func()
}

// Ensure creates the consumer if it is missing.
func (f *Feed) Ensure(ctx context.Context) error {
	_, err := f.ensure(ctx)
	return err
}

func (f *Feed) ensure(ctx context.Context) (missing bool, _ error) {
	consumer, err := f.store.link.Consumer(ctx, f.stream, f.name)
	missing = link.IsNoConsumer(err)
	switch {
	case missing:
		err = f.create(ctx)
	case err == nil && f.isOfAnotherStore(consumer.CachedInfo().Config):
		missing, err = true, f.replace(ctx)
	case err == nil && f.pinned && len(consumer.CachedInfo().Config.PriorityGroups) == 0:
		err = f.upgrade(ctx, consumer.CachedInfo().Config)
	}
	if err != nil {
		return missing, fmt.Errorf("the consumer %s of the stream %s: %w", f.name, f.stream, err)
	}
	if !missing { // otherwise a pull that is too large is refused, and the reader looks again
		f.maxBatch = consumer.CachedInfo().Config.MaxRequestBatch
	}
	return missing, nil
}

// isOfAnotherStore tells a consumer that is past the restored position, and would leave messages out.
func (f *Feed) isOfAnotherStore(config jetstream.ConsumerConfig) bool {
	restore := f.store.names.Restored.ID
	return f.outlives && restore != "" && config.Metadata[layout.MetaRestore] != restore
}

func (f *Feed) replace(ctx context.Context) error {
	if err := f.Remove(ctx); err != nil {
		return err
	}
	return f.create(ctx)
}

func (f *Feed) create(ctx context.Context) error {
	config, err := f.configure(ctx)
	if err != nil {
		return err
	}
	config.Durable, config.AckPolicy, config.AckWait = f.name, jetstream.AckExplicitPolicy, HoldFor
	if restore := f.store.names.Restored.ID; f.outlives && restore != "" {
		config.Metadata = map[string]string{layout.MetaRestore: restore}
	}
	if f.pinned {
		addPin(&config)
	}
	return f.store.link.EnsureConsumer(ctx, f.stream, config)
}

func addPin(config *jetstream.ConsumerConfig) {
	config.PriorityPolicy, config.PriorityGroups = jetstream.PriorityPolicyPinned, []string{pinGroup}
	config.PinnedTTL = HoldFor
}

// upgrade changes a trigger's consumer of format 1, which delivers one message at a time to any service.
// It is not made anew, since its stream may keep messages only for it.
func (f *Feed) upgrade(ctx context.Context, config jetstream.ConsumerConfig) error {
	wanted, err := f.configure(ctx)
	if err != nil {
		return err
	}
	config.MaxAckPending = wanted.MaxAckPending
	addPin(&config)
	return f.store.link.Do(ctx, func(ctx context.Context) error {
		_, err := f.store.link.JS.UpdateConsumer(ctx, f.stream, config)
		return err
	})
}

// Backlog returns how many messages wait to be delivered, and how many are held.
func (f *Feed) Backlog(ctx context.Context) (waiting uint64, held int, _ error) {
	consumer, err := f.store.link.Consumer(ctx, f.stream, f.name)
	if err != nil {
		return 0, 0, err
	}
	return consumer.CachedInfo().NumPending, consumer.CachedInfo().NumAckPending, nil
}

// Remove deletes the consumer, if there is one.
func (f *Feed) Remove(ctx context.Context) error {
	err := f.store.link.Do(ctx, func(ctx context.Context) error {
		return f.store.link.JS.DeleteConsumer(ctx, f.stream, f.name)
	})
	if link.IsNoConsumer(err) {
		return nil
	}
	return err
}

// Read pulls until ctx ends or the store closes. It rides out every other failure.
func (f *Feed) Read(ctx context.Context, reader FeedReader) {
	p := &puller{Feed: f, FeedReader: reader, link: f.store.link, arrivals: make(chan *nats.Msg, 2*pullBatch)}
	p.inbox = p.link.Conn.NewInbox()
	sub, err := p.link.Conn.ChanSubscribe(p.inbox+".*", p.arrivals)
	if err != nil {
		return // the connection is closed
	}
	f.unpin()
	defer f.unpin()
	defer p.returnUnread(sub)
	for reported := ""; ctx.Err() == nil; {
		if reader.Pace != nil {
			reader.Pace(ctx)
		}
		err := p.next(ctx)
		if err != nil && clock.Sleep(ctx, pullPause) {
			err = p.recreate(ctx)
		}
		switch {
		case err == nil:
			reported = ""
		case ctx.Err() != nil || errors.Is(err, link.ErrClosed):
			return
		case err.Error() != reported:
			reported = err.Error()
			reader.Failed(err)
		}
	}
}

// unpin spares the next reader the wait for the last one's pin to run out.
func (f *Feed) unpin() {
	if conn := f.store.link.Conn; f.pinned && conn.IsConnected() {
		f.pin = ""
		_ = conn.PublishRequest(f.api("UNPIN"), conn.NewInbox(), []byte(`{"group":"`+pinGroup+`"}`))
	}
}

// api returns the subject of a call about the consumer.
func (f *Feed) api(call string) string {
	return f.store.link.API + "CONSUMER." + call + "." + f.stream + "." + f.name
}
