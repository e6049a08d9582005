package service

import (
	"context"
	"fmt"
	"strings"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"go.uber.org/zap"

	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/internal/history"
	"github.com/foldgraph/foldgraph/internal/layout"
)

// excerptShare keeps a rejection within a message even if every byte is escaped.
const excerptShare = 16

// Rejection is a message that could not be used, and why.
type Rejection struct {
	Time   events.Time `json:"time"`
	Kind   string      `json:"kind"` // trigger, signal, call, write or notice
	Reason string      `json:"reason"`

	Graph   string `json:"graph,omitzero"`
	Trigger string `json:"trigger,omitzero"`
	Thread  string `json:"thread,omitzero"`
	// Signal is one that its thread had accepted. Its value is the message.
	Signal *events.UnusedSignal `json:"signal,omitzero"`

	Stream   string `json:"stream,omitzero"`
	Subject  string `json:"subject,omitzero"`
	Sequence uint64 `json:"sequence,omitzero"`
	Bytes    int    `json:"bytes"`
	Message  string `json:"message"` // its start, as text
}

// ID is the same for two notes about one message.
func (r *Rejection) ID() string {
	if r.Signal != nil {
		return string(events.KeyOf(fmt.Sprint(r.Thread, " ", r.Signal.ID)))
	}
	return string(events.KeyOf(fmt.Sprint(r.Graph, " ", r.Trigger, " ", r.Subject, " ", r.Sequence, " ", r.Time, " ", r.Message)))
}

// Quote gives a rejection the size and the start of its message.
func (s *Stack) Quote(r Rejection, message []byte) Rejection {
	r.Bytes, r.Message = len(message), s.excerpt(string(message))
	return r
}

func (s *Stack) excerpt(text string) string {
	return strings.ToValidUTF8(text[:min(len(text), s.Store.MaxMessage()/excerptShare)], "\uFFFD")
}

// SetAside tells an operator of a message that cannot be used.
func (s *Stack) SetAside(ctx context.Context, r Rejection) error {
	s.Logger.Warn("a message is set aside; engine rejected lists it", zap.String("kind", r.Kind), zap.String("graph", r.Graph),
		zap.String("trigger", r.Trigger), zap.String("subject", r.Subject), zap.Uint64("sequence", r.Sequence))
	note, err := s.noteOf(r)
	if err == nil {
		_, err = s.Rejected.put(ctx, note)
	}
	if err != nil {
		return fmt.Errorf("set a message aside: %w", err)
	}
	return nil
}

func (s *Stack) noteOf(r Rejection) (*nats.Msg, error) {
	r.Reason, r.Subject, r.Thread = s.excerpt(r.Reason), s.excerpt(r.Subject), s.excerpt(r.Thread)
	data, err := events.Marshal(r)
	if err != nil {
		return nil, err
	}
	// The server drops a note whose ID it was given just before.
	header := nats.Header{jetstream.MsgIDHeader: {r.ID()}}
	return &nats.Msg{Subject: s.StoreLog.Names.Rejected(layout.Token(r.Kind)), Data: data, Header: header}, nil
}

// SetAsideUnused lists the signals that a thread's last record has left with no run to take them.
func (s *Stack) SetAsideUnused(ctx context.Context, t *history.Thread) error {
	h := t.Header()
	var notes []*nats.Msg
	for _, signal := range t.Unused() {
		value, err := events.AppendValue(nil, signal.Value)
		if err != nil {
			return err
		}
		note, err := s.noteOf(s.Quote(Rejection{
			Time: h.Time, Kind: "signal", Graph: h.Graph, Thread: h.Thread,
			Signal: &events.UnusedSignal{ID: signal.ID, Name: signal.Name, Actor: signal.Actor},
			Reason: fmt.Sprintf("the signal %q was accepted, and its run ended before a node took it", signal.Name),
		}, value))
		if err != nil {
			return err
		}
		notes = append(notes, note)
	}
	if len(notes) == 0 {
		return nil
	}
	if err := s.Rejected.PutAbout(ctx, t.Key, t.RecordSeq, notes...); err != nil {
		return fmt.Errorf("set unused signals aside: %w", err)
	}
	return nil
}
