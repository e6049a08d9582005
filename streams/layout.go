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

	"github.com/foldgraph/foldgraph/streams/internal/layout"
	"github.com/foldgraph/foldgraph/streams/internal/link"
)

// Atomic batches and schedules came with 2.12.0. But until 2.12.2, a batched direct
// get that meets a publish can deadlock the stream, and then the whole server.
const minMajor, minMinor, minPatch = 2, 12, 2

// loadLayout finds or creates the streams that hold the truth, and checks them. Asked is
// the configuration without its defaults.
func (s *Store) loadLayout(ctx context.Context, asked Config) error {
	if err := s.checkServer(ctx); err != nil {
		return err
	}
	if s.cfg.Mode == Worker && s.embedded == nil {
		return nil
	}
	first, err := s.findAtOpen(ctx, s.names.Streams(s.shape())[0], s.cfg.Mode == Create)
	if link.IsNoStream(err) {
		return fmt.Errorf("%w in the namespace %q of %s", ErrNoStore, s.cfg.Namespace, s.place())
	}
	if err == nil {
		first, err = s.checkRestore(ctx, first)
	}
	if err != nil {
		return err
	}
	format, err := s.adoptLayout(first.Config)
	if err != nil {
		return err
	}
	if err := s.checkSpread(asked); err != nil {
		return err
	}
	truth, err := s.loadTruth(ctx, first)
	if err != nil {
		return err
	}
	if s.MaxMessage() < headerRoom {
		return fmt.Errorf("the server at %s %w: its max_payload, or a stream's max message size, is under 1 KiB",
			s.URL(), ErrUnfit)
	}
	if err := s.checkReplicas(ctx, asked.Replicas, truth); err != nil {
		return err
	}
	if err := s.checkMaxBytes(asked.MaxBytes, truth); err != nil {
		return err
	}
	return s.markFormat(ctx, format)
}

// loadTruth returns the settings of the streams that hold the truth, if they are fit for that.
func (s *Store) loadTruth(ctx context.Context, first *jetstream.StreamInfo) ([]jetstream.StreamConfig, error) {
	var truth []jetstream.StreamConfig
	always := s.names.Streams(s.shape())
	for i, want := range slices.Concat(always, s.names.LaterStreams(s.shape())) {
		found := first
		var err error
		if i >= len(always) {
			found, err = s.link.FindStream(ctx, want, false)
		} else if i > 0 {
			found, err = s.findSibling(ctx, want, first.State.LastSeq > 0)
		}
		if link.IsNoStream(err) { // nothing has needed it yet
			continue
		}
		if err != nil {
			return nil, err
		}
		if faults := faultsOf(found.Config, want); len(faults) > 0 {
			return nil, fmt.Errorf("the stream %s %w: %s; "+
				"change that with `nats stream edit`, or use another namespace",
				want.Name, ErrUnfit, strings.Join(faults, "; "))
		}
		if size := int(found.Config.MaxMsgSize); size > 0 {
			s.maxMsgSize = min(s.maxMsgSize, size)
		}
		truth = append(truth, found.Config)
	}
	return truth, nil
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
	_, err := fmt.Sscanf(version, "%d.%d.%d", &major, &minor, &patch)
	if err == nil && cmp.Or(major-minMajor, minor-minMinor, patch-minPatch) < 0 {
		return fmt.Errorf("the server at %s %w: it is nats-server %s, "+
			"and atomic batches, schedules and batched reads need %d.%d.%d or later",
			s.URL(), ErrUnfit, version, minMajor, minMinor, minPatch)
	}
	return nil
}

// findSibling finishes the creation of a store that has no history yet. In one
// that has, a missing stream is lost history, which an empty one would hide.
func (s *Store) findSibling(
	ctx context.Context, want jetstream.StreamConfig, inUse bool,
) (*jetstream.StreamInfo, error) {
	found, err := s.findAtOpen(ctx, want, !inUse && s.cfg.Mode < ReadOnly)
	switch {
	case link.IsNoStream(err) && inUse:
		return nil, fmt.Errorf("%w: the stream %s is missing from %s; restore it from a backup",
			ErrDamaged, want.Name, s.place())
	case link.IsNoStream(err):
		return nil, fmt.Errorf("%w in %s: it is still being created", ErrNoStore, s.place())
	}
	return found, err
}

// findAtOpen does not wait for an existing server to get JetStream.
func (s *Store) findAtOpen(
	ctx context.Context, want jetstream.StreamConfig, create bool,
) (*jetstream.StreamInfo, error) {
	if s.embedded != nil {
		return s.link.FindStream(ctx, want, create)
	}
	info, err := s.link.ProbeStream(ctx, want, create)
	if errors.Is(err, link.ErrNoJetStream) && s.cfg.Domain != "" {
		return nil, fmt.Errorf("the server at %s %w: it reaches no JetStream in the domain %q",
			s.URL(), ErrUnfit, s.cfg.Domain)
	}
	if errors.Is(err, link.ErrNoJetStream) {
		err = fmt.Errorf("the server at %s %w: JetStream is off for it or for this account; "+
			"start it with -js, or name its JetStream domain", s.URL(), ErrUnfit)
	}
	return info, err
}

// adoptLayout takes the store's shape from its first stream, and returns its format.
func (s *Store) adoptLayout(first jetstream.StreamConfig) (int, error) {
	format, err := strconv.Atoi(first.Metadata[layout.MetaFormat])
	if err := layout.CheckFormat(s.place(), format); err != nil {
		return 0, err
	}
	found, ok := layout.Parse(s.names.Names, first)
	if err != nil || !ok {
		return 0, fmt.Errorf("the stream %s %w: foldgraph did not create it, or its metadata was changed; "+
			"use another namespace", first.Name, ErrUnfit)
	}
	s.names, s.replicas = found, max(first.Replicas, 1)
	s.maxBytes = layout.ShareOfLog.Whole(first.MaxBytes) * int64(len(found.EventStreams()))
	return format, nil
}

// faultsOf lists the settings of a stream that would lose history, or that lack
// what want has.
func faultsOf(found, want jetstream.StreamConfig) []string {
	bounded := found.MaxBytes > 0 || found.MaxMsgs > 0
	lacksSubject := slices.ContainsFunc(want.Subjects, func(subject string) bool {
		return !slices.Contains(found.Subjects, subject)
	})
	limitsSubjects := found.MaxMsgsPerSubject > 0 && want.MaxMsgsPerSubject == 0
	faults := map[string]bool{
		"its max age drops old history":                             found.MaxAge > 0,
		"its limit on messages per subject drops old history":       limitsSubjects,
		"it discards old history at its limits; set discard to new": bounded && found.Discard == jetstream.DiscardOld,
		"its memory storage loses history on a restart":             found.Storage != jetstream.FileStorage,
		"its retention drops history once it is read; use limits":   found.Retention != jetstream.LimitsPolicy,
		"it allows rollups, with which a publisher drops history":   found.AllowRollup,
		"it allows a message TTL, with which history expires":       found.AllowMsgTTL,
		"its async persist mode loses acknowledged history":         found.PersistMode == jetstream.AsyncPersistMode,
		"its subject transform defeats compare-and-set":             found.SubjectTransform != nil,
		"it takes messages from other streams":                      found.Mirror != nil || len(found.Sources) > 0,
		"it sends no acknowledgements":                              found.NoAck,
		"it does not allow direct gets":                             !found.AllowDirect,
		"it does not allow atomic batches":                          want.AllowAtomicPublish && !found.AllowAtomicPublish,
	}
	faults["it does not take the subjects "+strings.Join(want.Subjects, " ")] = lacksSubject
	maps.DeleteFunc(faults, func(_ string, present bool) bool { return !present })
	return slices.Sorted(maps.Keys(faults))
}
