package streams

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/internal/layout"
	"github.com/foldgraph/foldgraph/internal/link"
)

// Atomic batches and schedules came with 2.12.0. But until 2.12.2, a batched direct
// get that meets a publish can deadlock the stream, and then the whole server.
const minMajor, minMinor, minPatch = 2, 12, 2

// loadLayout finds or creates the streams that hold the truth, and checks them.
func (s *Store) loadLayout(ctx context.Context) error {
	if err := s.checkServer(ctx); err != nil {
		return err
	}
	if s.cfg.Mode == Worker && s.embedded == nil {
		return nil
	}
	first, err := s.findAtOpen(ctx, s.truthConfigs()[0], s.cfg.Mode == Create)
	if link.IsNoStream(err) {
		return fmt.Errorf("%w in the namespace %q of %s", ErrNoStore, s.cfg.Namespace, s.place())
	}
	if err != nil {
		return err
	}
	if err := s.adoptLayout(first.Config); err != nil {
		return err
	}
	for i, want := range s.truthConfigs() {
		found := first
		if i > 0 {
			if found, err = s.findSibling(ctx, want, first.State.LastSeq > 0); err != nil {
				return err
			}
		}
		if faults := faultsOf(found.Config, want); len(faults) > 0 {
			return fmt.Errorf("the stream %s %w: %s; change that with `nats stream edit`, or use another namespace",
				want.Name, ErrUnfit, strings.Join(faults, "; "))
		}
		if size := int(found.Config.MaxMsgSize); size > 0 && limitsFor(size).message < s.limits.message {
			s.limits = limitsFor(size)
		}
	}
	if s.limits.message < headerRoom {
		return fmt.Errorf("the server at %s %w: its max_payload, or a stream's max message size, is under 1 KiB", s.URL(), ErrUnfit)
	}
	return nil
}

func (s *Store) place() string {
	if s.embedded != nil {
		return s.cfg.Dir
	}
	return s.URL()
}

func (s *Store) checkServer(ctx context.Context) error {
	if s.embedded != nil {
		return nil
	}
	if err := s.link.Retry(ctx, func() error { _, err := s.link.Connected(ctx); return err }); err != nil {
		return err
	}
	version := s.Conn().ConnectedServerVersion()
	var major, minor, patch int
	if _, err := fmt.Sscanf(version, "%d.%d.%d", &major, &minor, &patch); err == nil && cmp.Or(major-minMajor, minor-minMinor, patch-minPatch) < 0 {
		return fmt.Errorf("the server at %s %w: it is nats-server %s, and atomic batches, schedules and batched reads need %d.%d.%d or later",
			s.URL(), ErrUnfit, version, minMajor, minMinor, minPatch)
	}
	return nil
}

// findSibling finishes the creation of a store that has no history yet. In one
// that has, a missing stream is lost history, which an empty one would hide.
func (s *Store) findSibling(ctx context.Context, want jetstream.StreamConfig, inUse bool) (*jetstream.StreamInfo, error) {
	found, err := s.findAtOpen(ctx, want, !inUse && s.cfg.Mode < ReadOnly)
	switch {
	case link.IsNoStream(err) && inUse:
		return nil, fmt.Errorf("%w: the stream %s is missing from %s; restore it from a backup", ErrDamaged, want.Name, s.place())
	case link.IsNoStream(err):
		return nil, fmt.Errorf("%w in %s: it is still being created", ErrNoStore, s.place())
	}
	return found, err
}

// findAtOpen does not wait for an existing server to get JetStream.
func (s *Store) findAtOpen(ctx context.Context, want jetstream.StreamConfig, create bool) (*jetstream.StreamInfo, error) {
	if s.embedded != nil {
		return s.link.FindStream(ctx, want, create)
	}
	info, err := s.link.ProbeStream(ctx, want, create)
	if errors.Is(err, link.ErrNoJetStream) {
		err = fmt.Errorf("the server at %s %w: JetStream is off for it or for this account; start it with -js", s.URL(), ErrUnfit)
	}
	return info, err
}

func (s *Store) adoptLayout(first jetstream.StreamConfig) error {
	format, err := strconv.Atoi(first.Metadata[layout.MetaFormat])
	if err == nil && format > events.Format {
		return newerStore(s.place(), format)
	}
	found, ok := layout.Parse(s.names.Names, first)
	if err != nil || !ok {
		return fmt.Errorf("the stream %s %w: foldgraph did not create it, or its metadata was changed; use another namespace", first.Name, ErrUnfit)
	}
	s.names, s.replicas = found, max(first.Replicas, 1)
	return nil
}

func (s *Store) truthConfigs() []jetstream.StreamConfig {
	return s.names.Streams(layout.Shape{Replicas: s.replicas, MaxBytes: s.cfg.MaxBytes, Embedded: s.embedded != nil})
}

// faultsOf lists the settings of a stream that would lose history, or that lack
// what want has.
func faultsOf(found, want jetstream.StreamConfig) []string {
	bounded := found.MaxBytes > 0 || found.MaxMsgs > 0
	lacksSubject := slices.ContainsFunc(want.Subjects, func(subject string) bool { return !slices.Contains(found.Subjects, subject) })
	faults := map[string]bool{
		"its max age drops old history":                                     found.MaxAge > 0,
		"its limit on messages per subject drops old history":               found.MaxMsgsPerSubject > 0,
		"it discards old history at its limits; set discard to new":         bounded && found.Discard == jetstream.DiscardOld,
		"its memory storage loses history on a restart":                     found.Storage != jetstream.FileStorage,
		"its retention drops history once it is read; use limits":           found.Retention != jetstream.LimitsPolicy,
		"it allows rollups, with which a publisher drops history":           found.AllowRollup,
		"it allows a message TTL, with which history expires":               found.AllowMsgTTL,
		"its async persist mode loses acknowledged history":                 found.PersistMode == jetstream.AsyncPersistMode,
		"its subject transform defeats compare-and-set":                     found.SubjectTransform != nil,
		"it takes messages from other streams":                              found.Mirror != nil || len(found.Sources) > 0,
		"it sends no acknowledgements":                                      found.NoAck,
		"it does not allow direct gets":                                     !found.AllowDirect,
		"it does not allow atomic batches":                                  want.AllowAtomicPublish && !found.AllowAtomicPublish,
		"it does not take the subjects " + strings.Join(want.Subjects, " "): lacksSubject,
	}
	maps.DeleteFunc(faults, func(_ string, present bool) bool { return !present })
	return slices.Sorted(maps.Keys(faults))
}
