package audit

import (
	"crypto/sha256"
	"fmt"
	"time"

	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/fold"
	"github.com/foldgraph/foldgraph/internal/history"
	"github.com/foldgraph/foldgraph/internal/ledger"
)

// lateness is how long before a seal a record may be dated that the seal lacks.
// It covers a commit that is sent again, and clocks that differ.
const lateness = time.Minute

// sealedThread is what the leaves say of the thread under one key. It has no heads once that is deleted.
type sealedThread struct {
	id    string
	graph string
	began events.Time // at the latest
	first events.Digest
	heads []sealedHead
}

// sealedHead is what is kept of one leaf.
type sealedHead struct {
	from, to  int
	digest    events.Digest
	time      events.Time
	decisions [sha256.Size]byte
	seq       uint64 // in the ledger
}

func headOf(leaf *ledger.Leaf, seq uint64) sealedHead {
	return sealedHead{leaf.From, leaf.To, leaf.Head, leaf.Time, digestDecisions(leaf.Decisions), seq}
}

func digestDecisions(decisions []ledger.Decision) (digest [sha256.Size]byte) {
	if len(decisions) == 0 {
		return digest
	}
	data, _ := events.Marshal(decisions) // what was decoded always encodes
	return sha256.Sum256(data)
}

func (t *sealedThread) records() int {
	if len(t.heads) == 0 {
		return 0
	}
	return t.heads[len(t.heads)-1].to + 1
}

// sealCheck compares one thread's records with its leaves. A nil one demands nothing.
type sealCheck struct {
	seals     *seals
	first     events.Digest
	heads     []sealedHead      // that it has not met yet
	decisions []ledger.Decision // since the last that it met
	replaced  bool              // its first record is another
	// metBefore means that all heads were below a tombstone, whose deletion has yet to append its leaf.
	metBefore bool

	records, signed int
	audited         int // of those, how many the auditor's checkpoint has
	signedStep      int
	lastTime        events.Time
	backdated       *Finding // unless a fork or an import has brought the record
	note            string
}

func (s *seals) check(key events.Key) *sealCheck {
	if s == nil {
		return nil
	}
	c := &sealCheck{seals: s}
	if thread := s.threads[key]; thread != nil {
		c.first, c.heads = thread.first, thread.heads
	}
	return c
}

// afterTombstone returns the check of the next thread under the key.
func (c *sealCheck) afterTombstone(key events.Key, sound bool) *sealCheck {
	if c == nil {
		return nil
	}
	next := c.seals.check(key)
	next.metBefore = c.metBefore || sound && len(c.heads) == 0
	return next
}

// checkSeal takes a record that has been folded.
func (t *threadCheck) checkSeal(e *history.Decoded, effects fold.Effects) {
	c, record := t.seal, e.Record
	if c == nil || record.IsTombstone() {
		return
	}
	if c.records == 0 {
		c.replaced = c.first != "" && c.first != e.Digest
	}
	c.checkTime(e)
	c.records++
	if len(c.heads) == 0 || record.Index < c.heads[0].from {
		return
	}
	head := c.heads[0]
	c.decisions = append(c.decisions, ledger.DecisionsOf(effects)...)
	switch {
	case record.Index < head.to:
		return
	case e.Digest != head.digest && record.Time < head.time:
		t.fail(record.Step, e.Seq, "it was %s and back-dated: its record %d was sealed with the time %v, and has %v",
			c.change("rewritten"), head.to, head.time, record.Time)
	case e.Digest != head.digest || c.replaced:
		t.fail(record.Step, e.Seq, "it was %s: its record %d is not the sealed head %.12s",
			c.change("rewritten"), head.to, head.digest)
	case digestDecisions(c.decisions) != head.decisions || record.Time != head.time:
		t.fail(record.Step, e.Seq, "its leaf up to record %d has other decisions than the records: the leaf is false",
			head.to)
	case c.seals.log == nil || c.seals.log.IsSigned(head.seq):
		c.signed, c.signedStep = c.records, record.Step
		if c.seals.request.Checkpoint != nil && head.seq <= c.seals.auditedSeq {
			c.audited = c.records
		}
	}
	c.heads, c.decisions = c.heads[1:], nil
}

// change names what was done to a thread that does not have its sealed head.
func (c *sealCheck) change(withSameStart string) string {
	if c.replaced {
		return "replaced, or rewritten from its first record"
	}
	return withSameStart
}

// checkTime looks for a record that came after the auditor's checkpoint, and claims to be older.
func (c *sealCheck) checkTime(e *history.Decoded) {
	s, record, previous := c.seals, e.Record, c.lastTime
	c.lastTime = record.Time
	if !s.extended || len(c.heads) > 0 && c.heads[0].seq <= s.auditedSeq {
		return
	}
	isOld := record.Time < previous || s.auditedAt.Std().Sub(record.Time.Std()) > lateness
	if isOld && c.backdated == nil {
		const cause = "it was back-dated: its record %d has the time %v, and came after the seal of %v"
		c.backdated = &Finding{Step: record.Step, Seq: e.Seq}
		c.backdated.Cause = fmt.Sprintf(cause, record.Index, record.Time, s.auditedAt)
	}
	from := record.ForkedFrom()
	switch {
	case c.backdated == nil:
	case e.Imported != "":
		c.backdated, c.note = nil, "it was imported after the checkpoint, which does not vouch for its earlier times"
	case from != nil && !isOld:
		c.backdated = nil
		c.note = fmt.Sprintf("it was forked from %q after the checkpoint, which does not vouch for its earlier times",
			from.Thread)
	}
}

// finishSeal follows the thread's last record.
func (t *threadCheck) finishSeal() {
	c := t.seal
	if c == nil {
		return
	}
	if len(c.heads) > 0 && (!c.metBefore || t.fold.Exists()) {
		head := c.heads[len(c.heads)-1]
		switch {
		case t.fold.Exists():
			t.fail(t.step, 0, "it was %s: it has %d records, and was sealed with %d, up to the head %.12s",
				c.change("cut short"), c.records, head.to+1, head.digest)
		case t.tombstone != nil:
			t.fail(-1, 0, "it is gone without a sealed deletion: the ledger does not list its tombstone, by %q at %v",
				t.tombstone.Actor, t.tombstone.Time)
		default:
			t.fail(-1, 0, "it is gone without a sealed deletion: it was dropped after its head %.12s was sealed",
				head.digest)
		}
	}
	if t.fault == nil {
		t.fault = c.backdated
	}
	if t.fault == nil && c.signed > 0 {
		t.totals.Sealed = 1
	}
}

// unsealed returns the records of a sound thread that no signed leaf covers, or nil.
func (t *threadCheck) unsealed() *Unsealed {
	if t.seal == nil || t.fault != nil || t.seal.signed == t.seal.records {
		return nil
	}
	return &Unsealed{Thread: t.thread, Records: t.seal.records - t.seal.signed}
}

func (t *threadCheck) sealNotes() []string {
	if t.seal == nil || t.seal.note == "" {
		return nil
	}
	return []string{t.seal.note}
}

func (r *Report) addUnsealed(unsealed *Unsealed) {
	if unsealed != nil {
		r.Ledger.Unsealed = append(r.Ledger.Unsealed, *unsealed)
	}
}
