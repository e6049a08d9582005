package audit

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"iter"
	"maps"
	"slices"
	"strings"

	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/internal/ledger"
	"github.com/foldgraph/foldgraph/streams"
)

// LedgerReport says what was verified against a seal key.
type LedgerReport struct {
	Key string `json:"key"`
	// Checkpoint is the store's last, or the one in an export's proof. It is nil if there is none.
	Checkpoint *ledger.Checkpoint `json:"checkpoint"`
	// Against is the auditor's own, if one was given.
	Against *ledger.Checkpoint `json:"against,omitzero"`
	// RestoredSince means that a new origin has begun after it.
	RestoredSince bool `json:"restored_since,omitzero"`
	// InclusionOnly is set for an export. Its proofs do not show that nothing came later.
	InclusionOnly bool        `json:"inclusion_only,omitzero"`
	SealedAt      events.Time `json:"sealed_at,omitzero"` // by the sealer's clock
	// Silence is the longest time between two seals, since Against.
	Silence   *Silence   `json:"longest_silence,omitzero"`
	Deletions []Deleted  `json:"deletions"`
	Restores  []Restored `json:"restores"`
	// Unsealed are the threads with records that are too new to be sealed.
	Unsealed []Unsealed `json:"unsealed"`
}

// Silence is a time with no seal.
type Silence struct {
	From events.Time `json:"from"`
	To   events.Time `json:"to"`
}

// Deleted is a deletion that the ledger lists.
type Deleted struct {
	Thread string      `json:"thread"`
	Time   events.Time `json:"time"`
	ledger.Deletion
	Signed bool `json:"signed"` // false until the next seal
	// Reused means that another thread has been sealed under the ID since.
	Reused bool `json:"reused,omitzero"`

	seq uint64
}

// Restored is the start of a new origin.
type Restored struct {
	Time   events.Time        `json:"time"`
	Origin string             `json:"origin"`
	Known  *ledger.Checkpoint `json:"known"` // the last one that the sealer knew before
}

// Unsealed counts a thread's records after its last signed head.
type Unsealed struct {
	Thread  string `json:"thread"`
	Records int    `json:"records"`
}

// seals is what the ledger, or an export's proofs, demand of the threads.
type seals struct {
	request VerifyRequest
	report  *LedgerReport
	faults  []Finding
	threads map[events.Key]*sealedThread

	store   *streams.Store // nil for an export
	log     *ledger.Log
	changes []streams.LedgerEntry // of deployments and users
	// The auditor's checkpoint ends with the entry at auditedSeq, and was sealed at auditedAt.
	auditedSeq uint64
	auditedAt  events.Time
	extended   bool // the ledger has all its leaves
}

// readSeals must precede the threads, which then have at least what it has read.
func (v *verifier) readSeals(ctx context.Context) error {
	if v.Key == nil {
		return nil
	}
	s := &seals{request: v.VerifyRequest, threads: map[events.Key]*sealedThread{}}
	s.report = &LedgerReport{
		Key: v.Key.String(), Against: v.Checkpoint,
		Deletions: []Deleted{}, Restores: []Restored{}, Unsealed: []Unsealed{},
	}
	v.seals, v.report.Ledger = s, s.report
	if v.file != nil {
		s.report.InclusionOnly = true // each family brings its proofs
		return nil
	}
	store, isStore := v.source.(*streams.Store)
	if !isStore {
		return errors.New("only a store or an export has seals")
	}
	s.store, s.log = store, ledger.NewLog(store)
	s.log.Earlier, s.log.Each = v.Checkpoint, s.take
	if err := s.log.Read(ctx); err != nil {
		return err
	}
	s.extended = v.Checkpoint != nil && (s.log.Relation() == ledger.Extends || s.log.Relation() == ledger.Restored)
	return nil
}

// readOn takes the leaves that have come since the last read.
func (s *seals) readOn(ctx context.Context) error {
	if s == nil || s.log == nil {
		return nil
	}
	return s.log.Read(ctx)
}

func (s *seals) fail(thread, format string, args ...any) {
	fault := Finding{Thread: thread, Step: -1, Cause: fmt.Sprintf(format, args...)}
	if thread != "" {
		fault.Key = events.KeyOf(thread)
	}
	s.faults = append(s.faults, fault)
}

// concerns reports whether a thread is the one that is verified, or a subgraph of it.
func (s *seals) concerns(thread string) bool {
	asked := s.request.Thread
	return asked == "" || thread == asked || strings.HasPrefix(thread, asked+"/")
}

// knows reports whether the ledger has a leaf under a key.
func (s *seals) knows(key events.Key) bool { return s != nil && s.threads[key] != nil }

// keys yields those under which the ledger has a leaf.
func (s *seals) keys() iter.Seq[events.Key] {
	if s == nil {
		return slices.Values([]events.Key(nil))
	}
	return maps.Keys(s.threads)
}

func (s *seals) take(entry ledger.Entry) error {
	leaf, err := ledger.ParseLeaf(entry.LedgerEntry)
	if err != nil {
		return err
	}
	against := s.request.Checkpoint
	audited := against != nil && cmp.Or(entry.Origin, against.Origin) == against.Origin && entry.Index < against.Size
	if audited {
		s.auditedSeq = entry.Seq
	}
	switch leaf.Kind {
	case ledger.KindThread:
		s.takeHead(entry, leaf)
	case ledger.KindDeletion:
		s.threads[events.Key(entry.Topic)] = &sealedThread{id: leaf.Thread}
		if s.concerns(leaf.Thread) {
			deleted := Deleted{Thread: leaf.Thread, Time: leaf.Time, Deletion: *leaf.Deletion, seq: entry.Seq}
			s.report.Deletions = append(s.report.Deletions, deleted)
		}
	case ledger.KindDeployment, ledger.KindUser:
		s.changes = append(s.changes, entry.LedgerEntry)
	case ledger.KindHeartbeat:
		s.takeHeartbeat(leaf.Time, audited)
	case ledger.KindRestore:
		known, _ := ledger.ParseCheckpoint(leaf.Restore.Known) // the log has found it damaged if not
		s.report.Restores = append(s.report.Restores, Restored{leaf.Time, leaf.Restore.Origin, known})
	}
	return nil
}

func (s *seals) takeHead(entry ledger.Entry, leaf *ledger.Leaf) {
	key := events.Key(entry.Topic)
	thread := s.threads[key]
	if thread == nil || len(thread.heads) == 0 {
		thread = &sealedThread{id: leaf.Thread, first: leaf.First, began: leaf.Time}
		if len(leaf.Decisions) > 0 {
			thread.began = leaf.Decisions[0].Time
		}
		s.threads[key] = thread
	}
	if leaf.First == thread.first && leaf.From == thread.records() {
		thread.heads, thread.graph = append(thread.heads, headOf(leaf, entry.Seq)), leaf.Graph
	} else if s.concerns(leaf.Thread) {
		s.fail(leaf.Thread, "leaf %d of the ledger does not follow the thread's leaf before: "+
			"another history was sealed in its place", entry.Index)
	}
}

func (s *seals) takeHeartbeat(at events.Time, audited bool) {
	last, longest := s.report.SealedAt, s.report.Silence
	switch {
	case audited:
		s.auditedAt, s.report.Silence = at, nil
	case last != 0 && (longest == nil || at-last > longest.To-longest.From):
		s.report.Silence = &Silence{last, at}
	}
	s.report.SealedAt = at
}

// finishSeals adds the faults that are not one thread's, and completes the report.
func (v *verifier) finishSeals(ctx context.Context) error {
	s := v.seals
	if s == nil {
		return nil
	}
	if against := v.Checkpoint; against != nil {
		if err := v.Key.Verify(against); err != nil {
			s.fail("", "%v", err)
		}
	}
	if s.log != nil {
		s.checkLedger()
		if err := s.checkChanges(ctx); err != nil {
			return err
		}
	}
	for i := range s.report.Deletions {
		d := &s.report.Deletions[i]
		d.Signed = s.log.IsSigned(d.seq)
		d.Reused = len(s.threads[events.KeyOf(d.Thread)].heads) > 0
	}
	slices.SortFunc(s.report.Unsealed, func(a, b Unsealed) int { return cmp.Compare(a.Thread, b.Thread) })
	v.report.Faults, s.faults = append(v.report.Faults, s.faults...), nil
	return nil
}

func (s *seals) checkLedger() {
	s.report.Checkpoint = s.log.Checkpoint()
	if err := s.log.Check(s.request.Key); err != nil {
		s.fail("", "%v", err)
	} else if s.report.Checkpoint == nil {
		s.fail("", "the signature is missing: the store was never sealed, or its checkpoints were removed")
	}
	against := s.request.Checkpoint
	if against == nil {
		return
	}
	const doesNotExtend = "the ledger does not extend the checkpoint %v: "
	switch s.log.Relation() {
	case ledger.Restored, ledger.Lost:
		s.report.RestoredSince = true
		if !s.request.AcceptRestore {
			s.fail("", doesNotExtend+"the store was restored from a backup since, and has a new origin", against)
		}
	case ledger.Behind:
		s.fail("", doesNotExtend+"it ends before that, so it was rolled back, as when an old backup is restored, "+
			"and no new origin says so", against)
	case ledger.Rewritten:
		s.fail("", doesNotExtend+"it has other leaves, so it was rewritten, or restored from a backup and sealed again",
			against)
	case ledger.Unrelated:
		s.fail("", doesNotExtend+"it has no such origin, so it was replaced, restored from an old backup, "+
			"or is another store's", against)
	}
}

// checkChanges wants the store to have each deployment and each change to a user as it was sealed.
func (s *seals) checkChanges(ctx context.Context) error {
	if s.request.Thread != "" {
		return nil
	}
	stored, err := ledger.Changes(ctx, s.store)
	if errors.Is(err, streams.ErrDamaged) {
		s.fail("", "%v", err)
		return nil
	}
	if err != nil {
		return err
	}
	unmet := map[string]int{}
	for _, change := range stored {
		unmet[string(change.Data)]++
	}
	for _, entry := range s.changes {
		unmet[string(entry.Data)]--
		if unmet[string(entry.Data)] >= 0 {
			continue
		}
		leaf, _ := ledger.ParseLeaf(entry) // as it did before
		if leaf.Kind == ledger.KindUser {
			s.fail("", "the sealed change to the user %q at %v was edited or removed", leaf.User.Name, leaf.Time)
		} else {
			s.fail("", "the sealed deployment of %q at %v was edited or removed", leaf.Deployment.Graph, leaf.Time)
		}
	}
	return nil
}
