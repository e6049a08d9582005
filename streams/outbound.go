package streams

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

const streamLookupTimeout = 2 * time.Second

var errNoStreamTakes = errors.New("no stream takes this subject; create a JetStream stream that does")

// Published is where a user's stream has stored a message.
type Published struct {
	Stream    string
	Seq       uint64
	Duplicate bool
}

// Publish stores a message in one of the user's own streams. That drops a repeat
// of the ID, so it is safe to send again through an election.
func (s *Store) Publish(ctx context.Context, msg *nats.Msg, id string) (Published, error) {
	msg.Header.Set(jetstream.MsgIDHeader, id)
	var ack *jetstream.PubAck
	var refusal error
	err := s.link.Do(ctx, func(attempt context.Context) error {
		ack, refusal = s.link.JS.PublishMsg(attempt, msg, jetstream.WithRetryAttempts(0))
		if refusal != nil && !errors.Is(refusal, nats.ErrMaxPayload) && s.noStreamTakes(ctx, msg.Subject) {
			return errNoStreamTakes
		}
		return refusal
	})
	if errors.Is(err, ErrFull) { // whose advice is for foldgraph's own store
		err = fmt.Errorf("the stream that takes this subject is full (%w); raise its limit, or remove messages",
			refusal)
	}
	if err != nil {
		return Published{}, err
	}
	return Published{Stream: ack.Stream, Seq: ack.Sequence, Duplicate: ack.Duplicate}, nil
}

func (s *Store) noStreamTakes(ctx context.Context, subject string) bool {
	ctx, cancel := context.WithTimeout(ctx, streamLookupTimeout)
	defer cancel()
	_, err := s.link.JS.StreamNameBySubject(ctx, subject)
	return errors.Is(err, jetstream.ErrStreamNotFound)
}
