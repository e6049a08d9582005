package streams

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"go.uber.org/zap"

	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/streams/internal/layout"
	"github.com/foldgraph/foldgraph/streams/internal/link"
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

// ID is the same for two rejections of one message.
func (r *Rejection) ID() string {
	if r.Signal != nil {
		return string(events.KeyOf(fmt.Sprint(r.Thread, " ", r.Signal.ID)))
	}
	return string(events.KeyOf(fmt.Sprintln(r.Graph, r.Trigger, r.Subject, r.Sequence, r.Time, r.Message)))
}

// Quote gives a rejection the size and the start of its message.
func (s *Store) Quote(r Rejection, message []byte) Rejection {
	r.Bytes, r.Message = len(message), s.excerpt(string(message))
	return r
}

func (s *Store) excerpt(text string) string {
	return strings.ToValidUTF8(text[:min(len(text), s.MaxMessage()/excerptShare)], "\uFFFD")
}

// SetAside logs and stores the rejection of a message that no thread has accepted.
func (s *Store) SetAside(ctx context.Context, r Rejection) error {
	s.cfg.Logger.Warn("a message is set aside; engine rejected lists it",
		zap.String("kind", r.Kind), zap.String("graph", r.Graph), zap.String("trigger", r.Trigger),
		zap.String("subject", r.Subject), zap.Uint64("sequence", r.Sequence))
	_, err := s.PutRejection(ctx, RecordRef{}, r)
	return err
}

// PutRejection stores a rejection, at least once.
func (s *Store) PutRejection(ctx context.Context, about RecordRef, r Rejection) (Receipt, error) {
	r.Reason, r.Subject, r.Thread = s.excerpt(r.Reason), s.excerpt(r.Subject), s.excerpt(r.Thread)
	data, err := events.Marshal(r)
	if err != nil {
		return Receipt{}, err
	}
	receipt, err := s.rejectedStream().put(ctx, s.names.Rejected(layout.Token(r.Kind)), r.ID(), data, about)
	if err != nil {
		return receipt, fmt.Errorf("set a message aside: %w", err)
	}
	return receipt, nil
}

// Rejections lists what has been set aside, each once and oldest first: for one graph, or with "" for all.
func (s *Store) Rejections(ctx context.Context, graph string) ([]Rejection, error) {
	all, listed := []Rejection{}, map[string]bool{}
	for m, err := range s.messages(ctx, s.names.RejectedStream(), s.names.Rejected("*"), 0) {
		if link.IsNoStream(err) {
			break
		}
		if err != nil {
			return nil, err
		}
		var r Rejection
		if events.Unmarshal(m.Data, &r) != nil || graph != "" && r.Graph != graph {
			continue
		}
		if id := r.ID(); !listed[id] {
			listed[id] = true
			all = append(all, r)
		}
	}
	// A trigger sets several threads' messages aside at once.
	slices.SortStableFunc(all, func(a, b Rejection) int {
		return cmp.Or(cmp.Compare(a.Time, b.Time), cmp.Compare(a.Sequence, b.Sequence))
	})
	return all, nil
}
