package streams

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/internal/leaf/refusal"
	"github.com/foldgraph/foldgraph/streams/internal/layout"
	"github.com/foldgraph/foldgraph/streams/internal/link"
)

// Restore fills an empty store with the items of a [Store.Dump]. Until [Restore.Finish],
// nothing else can open that store. It is not safe for concurrent use.
type Restore struct {
	store  *Store
	runner string // where this process answers, so that a second restore can tell that it is alive
	stop   func()

	omitted map[events.Key][]span
	due     map[RecordRef]bool // by their sequences in the dump
	blobs   map[string]bool    // that the restored writes name
	notices []RecordRef

	targets map[string]*restoreTarget // by stream
	bytes   int                       // that wait in them
}

// BeginRestore opens a store, which must be empty or hold a restore that did not finish. The caller must Close it.
func BeginRestore(ctx context.Context, cfg Config) (*Restore, error) {
	cfg.Mode, cfg.restoring = Create, true
	s, err := Open(ctx, cfg)
	if err != nil {
		return nil, err
	}
	r := &Restore{
		store: s, omitted: map[events.Key][]span{}, due: map[RecordRef]bool{}, blobs: map[string]bool{},
		targets: map[string]*restoreTarget{},
	}
	r.runner, r.stop, err = s.announceCopy()
	if err != nil {
		return nil, errors.Join(err, s.Close())
	}
	err = r.mark(ctx, func(metadata map[string]string) { metadata[layout.MetaRestoring] = r.runner })
	if err != nil {
		return nil, errors.Join(err, r.Close())
	}
	return r, nil
}

// Store returns the store, which has all that was added before the last [Restore.Flush].
func (r *Restore) Store() *Store { return r.store }

// Close closes the store.
func (r *Restore) Close() error {
	r.stop()
	return r.store.Close()
}

// Finish lets others open the store. It must follow [Restore.Flush].
func (r *Restore) Finish(ctx context.Context) error {
	s := r.store
	ends, err := s.ends(ctx, s.streams)
	if err != nil {
		return err
	}
	// Consumers that looked back, as new ones do, would send the notice of every restored run again.
	for partition, feed := range s.Partitions() {
		usual, next := feed.configure, ends[s.names.StreamOf[partition]]+1
		feed.configure = func(ctx context.Context) (jetstream.ConsumerConfig, error) {
			config, err := usual(ctx)
			config.DeliverPolicy, config.OptStartSeq = jetstream.DeliverByStartSequencePolicy, next
			config.OptStartTime = nil
			return config, err
		}
		if err := feed.replace(ctx); err != nil {
			return err
		}
	}
	return r.mark(ctx, func(metadata map[string]string) {
		delete(metadata, layout.MetaRestoring)
		layout.Restored{ID: r.runner, Ends: ends}.SetIn(metadata)
	})
}

// mark changes the store's metadata, unless another restore has taken the store.
func (r *Restore) mark(ctx context.Context, change func(metadata map[string]string)) error {
	return r.store.Retry(ctx, func(ctx context.Context) error {
		stream, err := r.store.link.JS.Stream(ctx, r.store.streams[0])
		if err != nil {
			return err
		}
		config := stream.CachedInfo().Config
		if runner := config.Metadata[layout.MetaRestoring]; runner != "" && runner != r.runner {
			return r.store.beingRestored()
		}
		change(config.Metadata)
		_, err = r.store.link.JS.UpdateStream(ctx, config)
		return err
	})
}

func (s *Store) beingRestored() error {
	return refusal.Refused("another restore into %s is under way", s.place())
}

// checkRestore refuses a store that is not restored whole, or readies one for a restore.
// It takes the first stream of the log, and returns that as it is afterwards.
func (s *Store) checkRestore(ctx context.Context, first *jetstream.StreamInfo) (*jetstream.StreamInfo, error) {
	runner := first.Config.Metadata[layout.MetaRestoring]
	if !s.cfg.restoring && runner != "" {
		return nil, refusal.Mark(ErrUnfit, fmt.Errorf("a restore into %s has not finished; "+
			"wait for that, or run engine restore again", s.place()))
	}
	found, isOurs := layout.Parse(s.names.Names, first.Config)
	if !s.cfg.restoring || !isOurs {
		return first, nil
	}
	var truth []string
	for _, config := range slices.Concat(found.Streams(s.shape()), found.LaterStreams(s.shape())) {
		truth = append(truth, config.Name)
	}
	// Users may have consumers on the notices. All other derived streams would be of another history.
	doomed := slices.DeleteFunc(found.DerivedStreams(), func(name string) bool { return name == found.NoticeStream() })
	var err error
	if runner == "" {
		err = s.checkEmpty(ctx, truth)
	} else {
		err = s.checkAbandoned(ctx, runner)
		slices.Reverse(truth) // the first has the mark, so it goes last
		doomed = append(doomed, truth...)
	}
	if err != nil {
		return nil, err
	}
	for _, name := range doomed {
		err := s.Retry(ctx, func(ctx context.Context) error { return s.link.JS.DeleteStream(ctx, name) })
		if err := link.UnlessNoStream(err); err != nil {
			return nil, fmt.Errorf("delete the stream %s: %w", name, err)
		}
	}
	return s.findAtOpen(ctx, s.names.Streams(s.shape())[0], true)
}

func (s *Store) checkEmpty(ctx context.Context, truth []string) error {
	for _, name := range truth {
		state, err := s.link.State(ctx, name)
		if err := link.UnlessNoStream(err); err != nil {
			return err
		}
		if state.LastSeq > 0 {
			return refusal.Refused("the store in %s is not empty: its stream %s has been written to; "+
				"restore into a new directory, account or namespace", s.place(), name)
		}
	}
	if s.ServiceIsUp(ctx) {
		return refusal.Refused("a fold service is at work on the store in %s; stop it before a restore", s.place())
	}
	return nil
}

// checkAbandoned takes a process that is silent for alive, since it might go on.
func (s *Store) checkAbandoned(ctx context.Context, runner string) error {
	_, err := s.Ask(ctx, runner, nil)
	switch {
	case errors.Is(err, ErrNoRunner):
		return nil
	case err == nil || errors.Is(err, context.DeadlineExceeded) && ctx.Err() == nil:
		return s.beingRestored()
	}
	return err
}
