package mesh

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"go.uber.org/zap"

	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/internal/layout"
	"github.com/foldgraph/foldgraph/internal/link"
	"github.com/foldgraph/foldgraph/streams"
)

const (
	rejectedAge   = 30 * 24 * time.Hour
	rejectedBytes = 64 << 20
	// excerptShare keeps a rejection within a message even if every byte is escaped.
	excerptShare = 16
)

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

// setAside tells an operator of a message that cannot be used, and keeps its start.
func (s *Server) setAside(ctx context.Context, r Rejection, message []byte) error {
	s.log.Warn("a message is set aside; engine rejected lists it", zap.String("kind", r.Kind), zap.String("graph", r.Graph),
		zap.String("trigger", r.Trigger), zap.String("subject", r.Subject), zap.Uint64("sequence", r.Sequence), zap.String("reason", r.Reason))
	excerpt := func(text string) string {
		return strings.ToValidUTF8(text[:min(len(text), s.store.MaxMessage()/excerptShare)], "\uFFFD")
	}
	r.Bytes, r.Message, r.Reason, r.Subject, r.Thread = len(message), excerpt(string(message)), excerpt(r.Reason), excerpt(r.Subject), excerpt(r.Thread)
	note, err := events.Marshal(r)
	if err == nil {
		// The server drops a note whose ID it was given just before.
		id := events.KeyOf(fmt.Sprint(r.Graph, " ", r.Trigger, " ", r.Subject, " ", r.Sequence, " ", r.Time))
		msg := &nats.Msg{Subject: s.layout.Rejected(layout.Token(r.Kind)), Data: note, Header: nats.Header{jetstream.MsgIDHeader: {string(id)}}}
		_, err = s.link.Put(ctx, msg, s.ensureRejected)
	}
	if err != nil {
		return fmt.Errorf("set a message aside: %w", err)
	}
	return nil
}

func (s *Server) ensureRejected(ctx context.Context) error {
	return ensureBounded(ctx, s.store, jetstream.StreamConfig{
		Name: s.layout.RejectedStream(), Description: "foldgraph: messages that could not be used",
		Subjects: []string{s.layout.Rejected("*")}, MaxAge: rejectedAge,
	}, rejectedBytes)
}

// Rejections returns what has been set aside, oldest first: for one graph, or with "" for all.
func Rejections(ctx context.Context, store *streams.Store, graph string) ([]Rejection, error) {
	server, names := link.New(store.Conn()), layout.NamesOf(store.Namespace())
	defer server.Close()
	all := []Rejection{}
	for note, err := range server.Messages(ctx, names.RejectedStream(), names.Rejected("*"), 0) {
		if link.IsNoStream(err) {
			break
		}
		if err != nil {
			return nil, err
		}
		var r Rejection
		if ours := events.Unmarshal(note.Data, &r) == nil; ours && (graph == "" || r.Graph == graph) {
			all = append(all, r)
		}
	}
	return all, nil
}
