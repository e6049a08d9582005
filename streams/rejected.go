package streams

import (
	"context"
	"fmt"
	"iter"
	"strings"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/foldgraph/foldgraph/events"
)

const (
	rejectedAge   = 30 * 24 * time.Hour
	rejectedBytes = 64 << 20
	// excerptShare keeps a rejection within a message even if every byte is escaped.
	excerptShare = 16
)

func (n names) rejectedStream() string      { return n.upper + "REJECTED" }
func (n names) rejected(kind string) string { return n.prefix + "rejected." + kind }

// Rejection is a message that could not be used, and why.
type Rejection struct {
	Time   events.Time `json:"time"`
	Kind   string      `json:"kind"` // trigger, write or notice
	Reason string      `json:"reason"`

	Graph   string `json:"graph,omitzero"`
	Trigger string `json:"trigger,omitzero"`
	Thread  string `json:"thread,omitzero"`

	Stream   string `json:"stream,omitzero"`
	Subject  string `json:"subject,omitzero"`
	Sequence uint64 `json:"sequence,omitzero"`
	Bytes    int    `json:"bytes"`
	Message  string `json:"message"` // its start, as text
}

// SetAside keeps a rejection for an operator, with the start of the message.
func (s *Store) SetAside(ctx context.Context, r Rejection, message []byte) error {
	if err := s.writable(); err != nil {
		return err
	}
	excerpt := func(text string) string {
		return strings.ToValidUTF8(text[:min(len(text), s.limits.message/excerptShare)], "\uFFFD")
	}
	r.Bytes, r.Message, r.Reason, r.Subject, r.Thread = len(message), excerpt(string(message)), excerpt(r.Reason), excerpt(r.Subject), excerpt(r.Thread)
	id := events.KeyOf(fmt.Sprint(r.Graph, " ", r.Trigger, " ", r.Subject, " ", r.Sequence, " ", r.Time))
	data, err := events.Marshal(r)
	if err == nil {
		m := &outgoing{subject: s.names.rejected(token(r.Kind)), data: data}
		m.set(jetstream.MsgIDHeader, string(id))
		err = s.storeAll(ctx, []*outgoing{m}, s.createRejected)
	}
	if err != nil {
		return fmt.Errorf("set a message aside: %w", err)
	}
	return nil
}

func (s *Store) createRejected(ctx context.Context) error {
	return s.deriveBounded(ctx, jetstream.StreamConfig{
		Name: s.names.rejectedStream(), Description: "foldgraph: messages that could not be used",
		Subjects: []string{s.names.rejected("*")}, MaxAge: rejectedAge,
	}, rejectedBytes)
}

// Rejected yields what has been set aside, oldest first. It ends after an error.
func (s *Store) Rejected(ctx context.Context) iter.Seq2[Rejection, error] {
	return func(yield func(Rejection, error) bool) {
		for m, err := range s.messages(ctx, s.names.rejectedStream(), s.names.rejected("*"), 0) {
			var r Rejection
			if isNoStream(err) {
				return
			}
			if err == nil && events.Unmarshal(m.data, &r) != nil {
				continue // a stranger's message
			}
			if !yield(r, err) {
				return
			}
		}
	}
}
