package streams

import (
	"context"
	"fmt"
	"strings"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/foldgraph/foldgraph/internal/leaf/refusal"
	"github.com/foldgraph/foldgraph/streams/internal/layout"
	"github.com/foldgraph/foldgraph/streams/internal/link"
)

// limitSlack is how far a stream's limit may have grown for tombstones, and still be the one asked for.
const limitSlack = 16 * tombstoneBytes

// MaxBytes returns the store's size limit, or 0 if it has none.
func (s *Store) MaxBytes() int64 {
	if s.embedded != nil {
		return s.embedded.MaxBytes()
	}
	return s.maxBytes
}

func (s *Store) shape() layout.Shape {
	return layout.Shape{Replicas: s.replicas, MaxBytes: s.MaxBytes(), Embedded: s.embedded != nil}
}

// checkSpread refuses numbers of partitions and streams that the store does not have.
func (s *Store) checkSpread(asked Config) error {
	const fixed = "the store in %s has %d %s, and not %d; that is fixed when a store is created, so leave the " +
		"setting out, or back the store up and restore it into a new one"
	partitions, streams := len(s.names.StreamOf), len(s.names.EventStreams())
	switch {
	case asked.Partitions != 0 && asked.Partitions != partitions:
		return refusal.WrongCall(fixed, s.place(), partitions, "partitions", asked.Partitions)
	case asked.Streams != 0 && asked.Streams != streams:
		return refusal.WrongCall(fixed, s.place(), streams, "event streams", asked.Streams)
	}
	return nil
}

// checkReplicas refuses a number of replicas that any stream of the store does not have.
// The derived ones count too, since runs wait while one of them is offline.
func (s *Store) checkReplicas(ctx context.Context, asked int, truth []jetstream.StreamConfig) error {
	if asked == 0 || s.embedded != nil {
		return nil
	}
	all := truth
	for _, name := range s.names.DerivedStreams() {
		info, err := s.link.FindStream(ctx, jetstream.StreamConfig{Name: name}, false)
		if link.IsNoStream(err) {
			continue
		}
		if err != nil {
			return err
		}
		all = append(all, info.Config)
	}
	var others []string
	for _, stream := range all {
		if has := max(stream.Replicas, 1); has != asked {
			others = append(others, fmt.Sprintf("%s has %d", stream.Name, has))
		}
	}
	if len(others) == 0 {
		return nil
	}
	return refusal.WrongCall("the store in %s does not have %d replicas: %s; leave the setting out, "+
		"or run `nats stream edit STREAM --replicas %[2]d` for each", s.place(), asked, strings.Join(others, ", "))
}

// checkMaxBytes refuses a size limit that the streams of an existing server do not keep to.
func (s *Store) checkMaxBytes(asked int64, truth []jetstream.StreamConfig) error {
	if asked == 0 || s.embedded != nil {
		return nil
	}
	shape := s.shape()
	shape.MaxBytes = asked
	shares := map[string]int64{}
	for _, want := range append(s.names.Streams(shape), s.names.LaterStreams(shape)...) {
		shares[want.Name] = want.MaxBytes
	}
	var edits []string
	for _, stream := range truth {
		near := func(want int64) bool {
			return stream.MaxBytes > 0 && max(stream.MaxBytes-want, want-stream.MaxBytes) <= limitSlack
		}
		if !near(shares[stream.Name]) && !near(asked) { // format 1 gave each stream the whole limit
			edits = append(edits, fmt.Sprintf("`nats stream edit %s --max-bytes %d`", stream.Name, shares[stream.Name]))
		}
	}
	if len(edits) == 0 {
		return nil
	}
	return refusal.WrongCall("the store in %s does not have a size limit of %d bytes; "+
		"leave the setting out, or run %s. "+
		"First make sure that each stream holds less than that, or it drops its oldest messages",
		s.place(), asked, strings.Join(edits, ", "))
}
