package streams

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"iter"
	"slices"

	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/streams/internal/layout"
	"github.com/foldgraph/foldgraph/streams/internal/link"
)

// journals stands where the subject of a large event has its thread's key.
const journals = "copy"

// ThreadCopy is one thread of a fork or an import.
type ThreadCopy struct {
	Thread string
	Expect uint64                         // its head, as for [Store.Copy]
	Events iter.Seq2[events.Event, error] // read twice
}

// Journal lists the threads of a copy before any of them is stored, so that
// anyone can remove a copy that did not finish. It is also a lock: a thread has
// at most one. It is not safe for concurrent use.
type Journal struct {
	// Runner is where the process that copies answers, for as long as it does.
	Runner string
	// Root is the thread that the others are subgraphs of.
	Root events.Key

	store   *Store
	threads []journalThread
	last    uint64 // the sequence of its last message
}

// journalEntry is one message of a journal.
type journalEntry struct {
	Runner  string          `json:"runner"`
	Threads []journalThread `json:"threads,omitzero"`
}

type journalThread struct {
	Key   events.Key    `json:"key"`
	Base  uint64        `json:"base"`  // its head before the copy
	First events.Digest `json:"first"` // of the first record that is copied
}

// Lists reports whether a thread is part of the copy.
func (j *Journal) Lists(key events.Key) bool {
	return slices.ContainsFunc(j.threads, func(t journalThread) bool { return t.Key == key })
}

// Keys returns those of the threads that are part of the copy.
func (j *Journal) Keys() (keys []events.Key) {
	for _, thread := range j.threads {
		keys = append(keys, thread.Key)
	}
	return keys
}

func (j *Journal) subject() string { return j.store.names.Large(journals, string(j.Root)) }

func (j *Journal) append(ctx context.Context, threads []journalThread) error {
	entry := &outgoing{subject: j.subject(), data: link.Encode(journalEntry{Runner: j.Runner, Threads: threads})}
	if err := j.store.swap(ctx, j.store.names.DataStream(), entry, j.last); err != nil {
		return err
	}
	j.last = entry.seq
	return nil
}

// BeginCopy opens the journal of a copy to root, which the caller must
// [Journal.End]. It fails with [ErrConflict] if root has one.
func (s *Store) BeginCopy(ctx context.Context, root events.Key, runner string) (*Journal, error) {
	if err := s.mayChange(root); err != nil {
		return nil, err
	}
	j := &Journal{Runner: runner, Root: root, store: s}
	return j, j.append(ctx, nil)
}

// Journals returns those of the copies that have not ended.
func (s *Store) Journals(ctx context.Context) ([]*Journal, error) {
	subjects, err := s.link.Subjects(ctx, s.names.DataStream(), s.names.Large(journals, "*"))
	if err != nil {
		return nil, err
	}
	var found []*Journal
	for _, subject := range subjects {
		j := &Journal{Root: events.Key(layout.LastToken(subject)), store: s}
		for m, err := range s.messages(ctx, s.names.DataStream(), subject, 0) {
			var entry journalEntry
			if err == nil {
				err = json.Unmarshal(m.Data, &entry)
			}
			if err != nil {
				return nil, fmt.Errorf("read the journal of a copy on %s: %w", subject, err)
			}
			j.Runner, j.threads, j.last = entry.Runner, append(j.threads, entry.Threads...), m.Seq
		}
		if j.last != 0 {
			found = append(found, j)
		}
	}
	return found, nil
}

// Copy stores threads in order. The root must be the last, so that it is whole
// once it is visible. If they cannot all fit, it stores none, and fails with [ErrFull].
func (j *Journal) Copy(ctx context.Context, copies []ThreadCopy) error {
	if err := j.prepare(ctx, copies); err != nil {
		return err
	}
	for _, c := range copies {
		key := events.KeyOf(c.Thread)
		if key == j.Root {
			// This fails if another process has taken ours for dead, and removes the subgraphs.
			if err := j.append(ctx, nil); err != nil {
				return fmt.Errorf("the thread %q: %w", c.Thread, err)
			}
		}
		if _, err := j.store.Copy(ctx, key, c.Expect, c.Events); err != nil {
			return fmt.Errorf("the thread %q: %w", c.Thread, err)
		}
	}
	return nil
}

// prepare checks that there is room, and lists the threads in the journal.
func (j *Journal) prepare(ctx context.Context, copies []ThreadCopy) error {
	needed := map[string]int{} // bytes by stream
	for _, c := range copies {
		thread, err := j.store.measure(ctx, c, needed)
		if err != nil {
			return fmt.Errorf("the thread %q: %w", c.Thread, err)
		}
		j.threads = append(j.threads, thread)
	}
	if err := j.store.checkRoom(ctx, needed); err != nil {
		return err
	}
	const threadBytes = 160 // the most that one takes in an entry
	for threads := range slices.Chunk(j.threads, max(1, j.store.MaxMessage()/threadBytes-1)) {
		if err := j.append(ctx, threads); err != nil {
			return err
		}
	}
	return nil
}

// measure adds to needed what a thread will take.
func (s *Store) measure(ctx context.Context, c ThreadCopy, needed map[string]int) (journalThread, error) {
	thread := journalThread{Key: events.KeyOf(c.Thread), Base: c.Expect}
	for event, err := range c.Events {
		if err != nil {
			return thread, err
		}
		if thread.First == "" && !event.Write {
			thread.First = events.DigestOf(event.Data)
		}
		stream := s.streamFor(thread.Key)
		needed[stream] += messageOverhead
		if len(event.Data) > s.MaxMessage() {
			stream = s.names.DataStream()
		}
		needed[stream] += len(event.Data)
	}
	if c.Expect == 0 {
		return thread, nil
	}
	head, err := s.link.Get(ctx, s.streamFor(thread.Key), link.Selector{Seq: c.Expect})
	if layout.IsStaged(head.Header) {
		thread.Base = baseOf(head)
	}
	return thread, err
}

// Seize makes the process that began the copy fail, if it is alive after all. It
// fails with [ErrConflict] if that, or another that ends the copy, has moved meanwhile.
func (j *Journal) Seize(ctx context.Context, runner string) error {
	j.Runner = runner
	if err := j.append(ctx, nil); !errors.Is(err, ErrFull) { // a full store stops the copy just as well
		return err
	}
	return nil
}

// End removes the journal. Unless the root has been stored whole, it first erases
// all that was copied, since no later erasure of the original could reach that.
// It reports whether the copy is whole. One that is cut short may be repeated.
func (j *Journal) End(ctx context.Context) (whole bool, err error) {
	if len(j.threads) > 0 {
		if root := j.threads[len(j.threads)-1]; root.Key == j.Root {
			whole, err = j.store.holdsWhole(ctx, root)
			if err != nil {
				return false, err
			}
		}
	}
	if !whole {
		if err := j.undo(ctx); err != nil {
			return false, fmt.Errorf("remove a copy that did not finish: %w", err)
		}
	}
	return whole, j.store.link.Purge(ctx, j.store.names.DataStream(), j.subject(), j.last+1)
}

// holdsWhole reports whether a thread's copy has been stored to its last record.
func (s *Store) holdsWhole(ctx context.Context, thread journalThread) (bool, error) {
	stream, subject := s.streamFor(thread.Key), s.names.Barrier(thread.Key)
	head, err := s.link.Last(ctx, stream, subject)
	if err != nil || head.Seq <= thread.Base || layout.IsStaged(head.Header) {
		return false, err
	}
	first, err := s.link.Next(ctx, stream, subject, thread.Base)
	if p, isLarge := parsePointer(first.Header, first.Data); isLarge {
		return p.Digest == thread.First, err
	}
	return events.DigestOf(first.Data) == thread.First, err
}

// undo first hides every thread, which is quick, and then erases them, which is not.
func (j *Journal) undo(ctx context.Context) error {
	s := j.store
	doomed := map[events.Key]span{}
	for _, thread := range j.threads {
		head, begun, err := s.begun(ctx, thread)
		if err != nil {
			return err
		}
		if !begun {
			continue
		}
		copied, err := s.fence(ctx, thread.Key, thread.Base, head)
		if err == nil {
			doomed[thread.Key] = copied
		} else if !errors.Is(err, ErrConflict) { // whoever took the thread has discarded the copy
			return err
		}
	}
	for key, copied := range doomed {
		if err := s.removeEvents(ctx, key, copied, true); err != nil {
			return err
		}
	}
	return nil
}

// begun reports whether all that follows a thread's base is of its copy, and there
// is something. It also returns the sequence of the thread's head.
func (s *Store) begun(ctx context.Context, thread journalThread) (uint64, bool, error) {
	stream := s.streamFor(thread.Key)
	head, err := s.link.Last(ctx, stream, s.names.Barrier(thread.Key))
	switch {
	case err != nil:
		return 0, false, err
	case layout.IsStaged(head.Header):
		return head.Seq, true, nil
	case head.Seq != thread.Base:
		whole, err := s.holdsWhole(ctx, thread)
		return head.Seq, whole && !events.IsTombstone(head.Data), err
	}
	write, err := s.link.Last(ctx, stream, s.names.Write(thread.Key))
	if err != nil {
		return 0, false, err
	}
	large, err := s.link.Subjects(ctx, s.names.DataStream(), s.names.Large(thread.Key, "*"))
	return head.Seq, write.Seq > thread.Base || len(large) > 0, err
}
