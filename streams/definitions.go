package streams

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"iter"
	"slices"
	"time"

	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/streams/internal/layout"
	"github.com/foldgraph/foldgraph/streams/internal/link"
)

const maxDefinitionBytes = 64 << 20

// PutDefinition stores a graph's definition under its version, unless one is there.
func (s *Store) PutDefinition(ctx context.Context, version string, data []byte) error {
	if err := s.writable(); err != nil {
		return err
	}
	if len(data) > maxDefinitionBytes {
		return tooLarge("the definition", len(data), maxDefinitionBytes)
	}
	if _, err := s.Definition(ctx, version); !errors.Is(err, ErrNotFound) {
		return err
	}
	if err := s.putParts(ctx, s.names.Definition(layout.Token(version)), data, events.DigestOf(data)); err != nil {
		return fmt.Errorf("store the definition %s: %w", version, err)
	}
	return nil
}

// Definition returns what was stored under a version, or [ErrNotFound].
func (s *Store) Definition(ctx context.Context, version string) ([]byte, error) {
	data, _, err := s.getParts(ctx, s.names.DataStream(), s.names.Definition(layout.Token(version)), maxDefinitionBytes)
	if err != nil {
		return nil, fmt.Errorf("the definition %s: %w", version, err)
	}
	return data, nil
}

// Deployment makes a version of a graph the current one.
type Deployment struct {
	Graph   string      `json:"graph"`
	Version string      `json:"version"`
	Actor   string      `json:"actor,omitzero"`
	Reason  string      `json:"reason,omitzero"`
	Time    events.Time `json:"time"`
	// StoredAt is by the server's clock, and is set in what the store returns.
	StoredAt time.Time `json:"-"`
}

// Deploy records a deployment, exactly once. A zero Time is now.
func (s *Store) Deploy(ctx context.Context, d Deployment) error {
	if err := s.writable(); err != nil {
		return err
	}
	d.Time = cmp.Or(d.Time, events.TimeOf(time.Now()))
	data, err := events.Marshal(struct {
		ID string `json:"id"` // makes its bytes unique
		Deployment
	}{events.NewID(), d})
	if err == nil && len(data) > s.MaxMessage() {
		err = tooLarge("the deployment", len(data), s.MaxMessage())
	}
	stream, subject := s.names.DataStream(), s.names.Deployment(layout.Token(d.Graph))
	for err == nil {
		var current link.Message
		current, err = s.link.Last(ctx, stream, subject)
		if err != nil {
			break
		}
		err = s.swap(ctx, stream, &outgoing{subject: subject, data: data}, current.Seq)
		if err == nil {
			return nil
		}
		if errors.Is(err, ErrConflict) {
			err = nil
		}
	}
	return fmt.Errorf("deploy %q: %w", d.Graph, err)
}

// Deployments returns a graph's deployments, oldest first. The last is current.
func (s *Store) Deployments(ctx context.Context, graph string) ([]Deployment, error) {
	return collectDeployments(s.messages(ctx, s.names.DataStream(), s.names.Deployment(layout.Token(graph)), 0))
}

// Current returns a graph's last deployment, or [ErrNotFound].
func (s *Store) Current(ctx context.Context, graph string) (Deployment, error) {
	m, err := s.link.Last(ctx, s.names.DataStream(), s.names.Deployment(layout.Token(graph)))
	if err == nil && m.Seq == 0 {
		err = ErrNotFound
	}
	if err != nil {
		return Deployment{}, fmt.Errorf("the deployment of %q: %w", graph, err)
	}
	return parseDeployment(m)
}

// Predates reports whether the store had a version when the graph was last deployed.
func (s *Store) Predates(ctx context.Context, graph, version string) (bool, error) {
	definition, err := s.link.Last(ctx, s.names.DataStream(), s.names.Definition(layout.Token(version)))
	if err != nil || definition.Seq == 0 {
		return false, err
	}
	current, err := s.link.Last(ctx, s.names.DataStream(), s.names.Deployment(layout.Token(graph)))
	return definition.Seq < current.Seq, err
}

// Deployed returns the current deployment of each graph, by name.
func (s *Store) Deployed(ctx context.Context) ([]Deployment, error) {
	all, err := collectDeployments(s.lastOfEach(ctx, s.names.DataStream(), s.names.Deployment("*")))
	slices.SortFunc(all, func(a, b Deployment) int { return cmp.Compare(a.Graph, b.Graph) })
	return all, err
}

func collectDeployments(messages iter.Seq2[link.Message, error]) (all []Deployment, _ error) {
	for m, err := range messages {
		if err != nil {
			return nil, fmt.Errorf("read deployments: %w", err)
		}
		d, err := parseDeployment(m)
		if err != nil {
			return nil, err
		}
		all = append(all, d)
	}
	return all, nil
}

func parseDeployment(m link.Message) (d Deployment, _ error) {
	if err := events.Unmarshal(m.Data, &d); err != nil {
		return d, fmt.Errorf("%w: the deployment at sequence %d: %w", ErrDamaged, m.Seq, err)
	}
	d.StoredAt = layout.FirstStored(m.Header, m.Time)
	return d, nil
}
