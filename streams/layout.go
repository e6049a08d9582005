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
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/foldgraph/foldgraph/events"
)

// The first event stream's metadata, fixed when the store is created.
const (
	metaFormat     = "foldgraph.format"
	metaPartitions = "foldgraph.partitions" // each partition's stream, with commas between
)

// Atomic batches and schedules came with 2.12.0. But until 2.12.2, a batched direct
// get that meets a publish can deadlock the stream, and then the whole server.
const minMajor, minMinor, minPatch = 2, 12, 2

// shortestDedupe is the least window for duplicates that a server takes.
const shortestDedupe = 100 * time.Millisecond

// loadLayout finds or creates the streams that hold the truth, and checks them.
func (s *Store) loadLayout(ctx context.Context) error {
	if err := s.checkServer(ctx); err != nil {
		return err
	}
	s.streamOf = make([]int, s.cfg.Partitions)
	for partition := range s.streamOf {
		s.streamOf[partition] = partition % s.cfg.Streams
	}
	if s.cfg.Mode == Worker && s.embedded == nil {
		return nil
	}
	first, err := s.findStream(ctx, s.eventStreamConfig(0), s.cfg.Mode == Create)
	if isNoStream(err) {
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
	if err := s.link.retry(ctx, func() error { _, err := s.link.connected(ctx); return err }); err != nil {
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
	found, err := s.findStream(ctx, want, !inUse && s.cfg.Mode < ReadOnly)
	switch {
	case isNoStream(err) && inUse:
		return nil, fmt.Errorf("%w: the stream %s is missing from %s; restore it from a backup", ErrDamaged, want.Name, s.place())
	case isNoStream(err):
		return nil, fmt.Errorf("%w in %s: it is still being created", ErrNoStore, s.place())
	}
	return found, err
}

// findStream describes a stream, and first creates it if it may.
func (s *Store) findStream(ctx context.Context, want jetstream.StreamConfig, create bool) (info *jetstream.StreamInfo, err error) {
	started := time.Now()
	err = s.Retry(ctx, func(ctx context.Context) error {
		stream, err := s.js.Stream(ctx, want.Name)
		if isNoStream(err) && create {
			stream, err = s.js.CreateStream(ctx, want)
		}
		patient := time.Since(started) < serverAttempt // a cluster may still be forming
		switch code := codeOf(err); {
		case err == nil:
			info = stream.CachedInfo()
		case code == jetstream.JSErrCodeStreamNameInUse, code == codeNoPeers && patient:
			return errNoAnswer // to look again
		case s.opening() && s.embedded == nil && lacksJetStream(err) && (!patient || s.Conn().ConnectedClusterName() == ""):
			return fmt.Errorf("the server at %s %w: JetStream is off for it or for this account; start it with -js", s.URL(), ErrUnfit)
		case errors.Is(err, context.DeadlineExceeded):
			if denied := s.link.silence(apiInfo + want.Name); !errors.Is(denied, errNoAnswer) {
				return denied
			}
			return s.link.silence("$JS.API.STREAM.CREATE." + want.Name)
		}
		return err
	})
	if err != nil && !errors.Is(err, ErrUnfit) {
		err = fmt.Errorf("open the stream %s: %w", want.Name, err)
	}
	return info, err
}

func (s *Store) opening() bool { return s.streams == nil }

func (s *Store) adoptLayout(found jetstream.StreamConfig) error {
	foreign := fmt.Errorf("the stream %s %w: foldgraph did not create it, or its metadata was changed; use another namespace", found.Name, ErrUnfit)
	format, err := strconv.Atoi(found.Metadata[metaFormat])
	if err != nil {
		return foreign
	}
	if format > events.Format {
		return newerStore(s.place(), format)
	}
	s.streamOf = nil
	for field := range strings.SplitSeq(found.Metadata[metaPartitions], ",") {
		index, err := strconv.Atoi(field)
		if err != nil || index < 0 || index >= maxPartitions {
			return foreign
		}
		s.streamOf = append(s.streamOf, index)
	}
	s.names.partitions, s.replicas = len(s.streamOf), max(found.Replicas, 1)
	return nil
}

func (s *Store) streamCount() int { return slices.Max(s.streamOf) + 1 }

func (s *Store) truthConfigs() []jetstream.StreamConfig {
	var configs []jetstream.StreamConfig
	for index := range s.streamCount() {
		configs = append(configs, s.eventStreamConfig(index))
	}
	return append(configs, s.truthConfig(s.names.dataStream(), "foldgraph: definitions, deployments and large events",
		s.names.definition("*"), s.names.deployment("*"), s.names.large("*", "*")))
}

func (s *Store) truthConfig(name, description string, subjects ...string) jetstream.StreamConfig {
	config := jetstream.StreamConfig{
		Name: name, Description: description, Subjects: subjects, Replicas: s.replicas,
		Storage: jetstream.FileStorage, Discard: jetstream.DiscardNew, AllowDirect: true,
		Metadata: map[string]string{metaFormat: strconv.Itoa(events.Format)},
		// Nothing relies on it, and a server that starts reads every message of this window.
		Duplicates: shortestDedupe,
	}
	if s.embedded == nil {
		config.MaxBytes = s.cfg.MaxBytes
	}
	return config
}

func (s *Store) eventStreamConfig(index int) jetstream.StreamConfig {
	var subjects, layout []string
	for partition, stream := range s.streamOf {
		layout = append(layout, strconv.Itoa(stream))
		if p := strconv.Itoa(partition); stream == index {
			subjects = append(subjects, s.names.writesIn(p), s.names.barriersIn(p))
		}
	}
	if s.streamCount() == 1 {
		subjects = []string{s.names.writesIn("*"), s.names.barriersIn("*")}
	}
	config := s.truthConfig(s.names.eventStream(index), "foldgraph: the log", subjects...)
	config.Metadata[metaPartitions] = strings.Join(layout, ",")
	config.AllowAtomicPublish = true
	config.RePublish = &jetstream.RePublish{Source: s.names.prefix + ">", Destination: s.names.prefix + "live.>"}
	return config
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
