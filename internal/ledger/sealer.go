package ledger

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"os"
	"sync/atomic"
	"time"

	"go.uber.org/zap"

	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/internal/history"
	"github.com/foldgraph/foldgraph/internal/leaf/clock"
	"github.com/foldgraph/foldgraph/internal/leaf/refusal"
	"github.com/foldgraph/foldgraph/streams"
)

// Interval is how often a fold service seals.
const Interval = 10 * time.Second

// Sealer appends leaves and signs checkpoints. Several may share a store, with the same key.
// Only [Sealer.Stats] may be called beside its other methods.
type Sealer struct {
	store  *streams.Store
	reader *history.Reader
	logger *zap.Logger
	key    *key
	known  *Checkpoint // the last that it signed or found beside the key, or nil

	log     *Log
	threads map[events.Key]sealed
	changes map[string]int // how often the ledger has each leaf of a deployment or a user
	// position is how far the records have been sealed, apart from those of the pending threads.
	position streams.Offsets
	pending  map[events.Key]bool
	refused  map[events.Key]Refusal
	warned   bool // of a checkpoint that cannot be saved

	refusals, restores, failures, sealedAt atomic.Int64
}

// Seal is the outcome of one seal.
type Seal struct {
	Checkpoint *Checkpoint
	// Refused are the threads that were left as they had been sealed before.
	Refused []Refusal
}

// Refusal is a thread whose head cannot be sealed.
type Refusal struct {
	Thread string // empty if nothing says whose the key is
	Key    events.Key
	Cause  string
}

// Stats count what a sealer has done.
type Stats struct {
	Refusals, Restores, Failures int64
	SealedAt                     events.Time // zero before its first seal
}

// Stats is safe for concurrent use.
func (s *Sealer) Stats() Stats {
	return Stats{s.refusals.Load(), s.restores.Load(), s.failures.Load(), events.Time(s.sealedAt.Load())}
}

// OpenSealer reads the ledger, and refuses one that is damaged or has another key.
// It makes the key's files if they are missing and the store has never been sealed.
func OpenSealer(
	ctx context.Context, store *streams.Store, reader *history.Reader, keyFile string, logger *zap.Logger,
) (_ *Sealer, err error) {
	if err := ensureKey(ctx, store, keyFile); err != nil {
		return nil, err
	}
	s := &Sealer{store: store, reader: reader, logger: logger}
	s.key, err = readKey(keyFile)
	if err != nil {
		return nil, err
	}
	s.known, err = s.key.known()
	if err != nil {
		return nil, err
	}
	s.forget()
	if err := s.readLedger(ctx); err != nil {
		return nil, err
	}
	return s, nil
}

func ensureKey(ctx context.Context, store *streams.Store, path string) error {
	if path == "" {
		return refusal.WrongCall("the seal key's file has no name")
	}
	if _, err := os.Stat(path); !errors.Is(err, fs.ErrNotExist) {
		return nil //nolint:nilerr // reading it says what is wrong
	}
	signed, err := store.LedgerEnd(ctx, topicCheckpoint)
	if err != nil {
		return err
	}
	if signed != 0 {
		return refusal.WrongCall("there is no seal key %s, and the store is sealed with another; name that one", path)
	}
	return makeKey(path)
}

// forget makes the next seal read the ledger and the records from their start.
func (s *Sealer) forget() {
	s.log = NewLog(s.store)
	s.log.Earlier, s.log.Each = s.known, s.takeLeaf
	s.threads, s.changes, s.position = map[events.Key]sealed{}, map[string]int{}, nil
	s.pending = map[events.Key]bool{}
}

func (s *Sealer) takeLeaf(entry Entry) error {
	leaf, err := ParseLeaf(entry.LedgerEntry)
	if err != nil {
		return err
	}
	switch leaf.Kind {
	case KindThread, KindDeletion:
		key := events.Key(entry.Topic)
		s.threads[key] = s.threads[key].after(leaf)
	case KindDeployment, KindUser:
		s.changes[string(entry.Data)]++
	}
	return nil
}

func (s *Sealer) readLedger(ctx context.Context) error {
	err := s.log.Read(ctx)
	if err == nil {
		err = s.log.Check(s.key.public)
	}
	if err != nil && !streams.IsTransient(err) {
		s.forget() // the store may be put right
	}
	return err
}

// HasCheckpoint reports whether the store has been sealed.
func (s *Sealer) HasCheckpoint() bool { return s.log.Checkpoint() != nil }

// Seal appends a leaf for all that is new, and signs the tree. If the ledger lacks the last checkpoint
// that the sealer knows, it first starts a new origin, so that it never signs two trees under one name.
func (s *Sealer) Seal(ctx context.Context) (*Seal, error) {
	seal, err := s.seal(ctx)
	if errors.Is(err, errRolledBack) {
		seal, err = s.seal(ctx)
	}
	if err != nil {
		s.failures.Add(1)
	}
	return seal, err
}

func (s *Sealer) seal(ctx context.Context) (*Seal, error) {
	began := events.TimeOf(time.Now())
	err := s.append(ctx, func() ([]streams.LedgerEntry, error) {
		if !s.isRolledBack() {
			return nil, nil
		}
		return s.restoreLeaf(s.log.Earlier)
	})
	if err != nil {
		return nil, err
	}
	r, err := s.readRecords(ctx)
	if err != nil {
		return nil, err
	}
	if err := s.append(ctx, func() ([]streams.LedgerEntry, error) { return r.entries(ctx, began) }); err != nil {
		return nil, err
	}
	s.position, s.pending = r.end, r.left
	checkpoint, err := s.sign(ctx)
	if err != nil {
		return nil, err
	}
	s.sealedAt.Store(int64(began))
	return &Seal{Checkpoint: checkpoint, Refused: s.report(r.refused)}, nil
}

// append reads the ledger and appends what is then to be added, until no other process comes between.
func (s *Sealer) append(ctx context.Context, add func() ([]streams.LedgerEntry, error)) error {
	for {
		if err := s.readLedger(ctx); err != nil {
			return err
		}
		entries, err := add()
		if err != nil || len(entries) == 0 {
			return err
		}
		err = s.store.AppendLedger(ctx, streams.AllTopics, s.log.end, entries)
		if !errors.Is(err, streams.ErrConflict) {
			return err
		}
	}
}

// sign signs only leaves that are stored, so a checkpoint that loses a race contradicts no other.
func (s *Sealer) sign(ctx context.Context) (checkpoint *Checkpoint, _ error) {
	err := s.append(ctx, func() (_ []streams.LedgerEntry, err error) {
		o := s.log.current()
		checkpoint, err = s.key.sign(cmp.Or(o.name, s.key.signer.Name()), o.size, o.root())
		if err != nil {
			return nil, err
		}
		return []streams.LedgerEntry{{Topic: topicCheckpoint, Data: []byte(checkpoint.Text)}}, nil
	})
	if err != nil {
		return nil, err
	}
	s.known = checkpoint
	err = s.key.remember(checkpoint)
	if err != nil && !s.warned {
		s.warned = true
		s.logger.Warn("the checkpoint cannot be saved beside the key, so a sealer that starts later "+
			"will not notice a restored backup", zap.Error(err))
	}
	return checkpoint, s.readLedger(ctx) // so that the next read notices if this checkpoint is gone
}

// isRolledBack reports whether the ledger neither has the known checkpoint, nor says that it was lost.
func (s *Sealer) isRolledBack() bool {
	known := s.log.Earlier
	if known == nil {
		return false
	}
	if relation := s.log.Relation(); relation == Extends || relation == Restored {
		return false
	}
	return s.log.current().name == known.Origin || s.log.namesUpTo(known.Origin) < known.Size
}

func (s *Sealer) restoreLeaf(known *Checkpoint) ([]streams.LedgerEntry, error) {
	restore := &Restore{
		Origin: s.key.signer.Name() + "/" + randomName(), Known: known.Text, Kept: s.log.current().root().String(),
	}
	s.restores.Add(1)
	s.logger.Error("the store was restored from a backup, or its ledger was rolled back; a new origin begins",
		zap.Stringer("known", known), zap.String("origin", restore.Origin))
	return encode(&Leaf{Kind: KindRestore, Time: events.TimeOf(time.Now()), Restore: restore})
}

// StartOrigin says that the store has been restored from a backup, and seals it under a new origin.
// Its first leaf names known. If that is nil, it names the sealer's last checkpoint, or else the store's.
func (s *Sealer) StartOrigin(ctx context.Context, known *Checkpoint) (*Seal, error) {
	known = cmp.Or(known, s.known, s.log.Checkpoint())
	if known == nil {
		return s.Seal(ctx)
	}
	if err := s.key.public.Verify(known); err != nil {
		return nil, refusal.WrongCall("%w", err)
	}
	if err := s.append(ctx, func() ([]streams.LedgerEntry, error) { return s.restoreLeaf(known) }); err != nil {
		return nil, err
	}
	return s.Seal(ctx)
}

// report logs and counts each refusal when it is new.
func (s *Sealer) report(refused map[events.Key]Refusal) (all []Refusal) {
	for key, r := range refused {
		if s.refused[key] != r {
			s.refusals.Add(1)
			s.logger.Error("the sealer refuses a thread's head",
				zap.String("thread", r.Thread), zap.String("key", string(key)), zap.String("cause", r.Cause))
		}
		all = append(all, r)
	}
	s.refused = refused
	return all
}

// Run seals now and at each interval, until ctx ends. A seal that fails is logged.
func (s *Sealer) Run(ctx context.Context, interval time.Duration) {
	for {
		began := time.Now()
		_, err := s.Seal(ctx)
		if err != nil && ctx.Err() == nil {
			s.logger.Error("the store was not sealed", zap.Error(err))
		}
		if !clock.Sleep(ctx, interval-time.Since(began)) || ctx.Err() != nil {
			return
		}
	}
}
