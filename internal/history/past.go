package history

import (
	"context"
	"fmt"
	"iter"

	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/fold"
	"github.com/foldgraph/foldgraph/graph"
	"github.com/foldgraph/foldgraph/internal/leaf/refusal"
	"github.com/foldgraph/foldgraph/streams"
)

// Header returns the header of the last record of a thread that must exist.
func (r *Reader) Header(ctx context.Context, id string) (*events.Header, error) {
	header, _, err := r.head(ctx, id)
	return header, err
}

func (r *Reader) head(ctx context.Context, id string) (*events.Header, uint64, error) {
	if err := events.CheckThreadID(id); err != nil {
		return nil, 0, refusal.WrongCall("%w", err)
	}
	head, err := r.source.Head(ctx, events.KeyOf(id))
	if err != nil {
		return nil, 0, err
	}
	if head.Seq == 0 || head.Staged {
		return nil, 0, NoThread(id, nil)
	}
	header, err := events.ParseHeader(head.Data)
	if err != nil {
		return nil, 0, fmt.Errorf("thread %q: its last record: %w", id, err)
	}
	if header.Type == events.TypeDelete {
		return nil, 0, NoThread(id, &events.Record{Header: *header})
	}
	return header, head.Seq, nil
}

// Walk folds a thread from its first event, and yields it after each record. It
// is the same Thread every time; its checkpoints may be kept.
func (r *Reader) Walk(ctx context.Context, id string) iter.Seq2[*Thread, error] {
	return func(yield func(*Thread, error) bool) {
		last, seq, err := r.head(ctx, id)
		if err != nil {
			yield(nil, err)
			return
		}
		t := r.Blank(events.KeyOf(id))
		for event, err := range r.source.Read(ctx, t.Key, streams.Query{Want: streams.Named}) {
			if err == nil {
				err = t.Take(event)
			}
			if err != nil {
				yield(nil, fmt.Errorf("thread %q: %w", id, r.explain(ctx, t.Key, seq, err)))
				return
			}
			if !event.Write && t.Exists() && !yield(t, nil) {
				return
			}
		}
		if !t.Exists() || t.Header().Index < last.Index {
			yield(nil, fmt.Errorf("thread %q: %w", id, r.explain(ctx, t.Key, seq, errUnreadable)))
		}
	}
}

// Checkpoints yields a thread's checkpoints, oldest first.
func (r *Reader) Checkpoints(ctx context.Context, id string) iter.Seq2[*fold.Checkpoint, error] {
	return func(yield func(*fold.Checkpoint, error) bool) {
		for t, err := range r.Walk(ctx, id) {
			if err != nil {
				yield(nil, err)
				return
			}
			if t.Record().Type == events.TypeBarrier && !yield(t.Checkpoint(), nil) {
				return
			}
		}
	}
}

// At folds a thread up to the barrier that follows a step, so that its
// checkpoint is that step's and it knows which of its tasks finished.
func (r *Reader) At(ctx context.Context, id string, step int) (*Thread, error) {
	last, seq, err := r.head(ctx, id)
	if err != nil {
		return nil, err
	}
	if last.Step < 0 {
		return nil, refusal.Refused("the thread %q has no checkpoint", id)
	}
	if step < 0 || step > last.Step {
		return nil, refusal.Refused("the thread %q has no step %d; it has steps 0 to %d", id, step, last.Step)
	}
	t := r.Blank(events.KeyOf(id))
	if step >= snapshotFromIndex {
		t = r.restore(ctx, t, step)
	}
	reached, err := r.readThrough(ctx, t, step)
	if err == nil && !reached {
		err = r.readOpenWrites(ctx, t)
	}
	if err == nil && t.Header().Step != step {
		err = fmt.Errorf("step %d cannot be read", step)
	}
	if err != nil {
		return nil, fmt.Errorf("thread %q: %w", id, r.explain(ctx, t.Key, seq, err))
	}
	return t, nil
}

// readThrough reports whether it stopped at a later barrier, and not at the end.
func (r *Reader) readThrough(ctx context.Context, t *Thread, step int) (bool, error) {
	for event, err := range r.source.Read(ctx, t.Key, streams.Query{AfterRecord: t.RecordSeq, AfterWrite: t.writeSeq, Want: streams.Named}) {
		if err != nil {
			return false, err
		}
		if !event.Write && t.Header().Step == step {
			if next, err := events.ParseHeader(event.Data); err == nil && next.Step != step {
				return true, nil
			}
		}
		if err := t.Take(event); err != nil {
			return false, err
		}
	}
	return false, nil
}

// Subgraphs lists the subgraph tasks that a thread's records before the sequence
// until have scheduled. A task's child thread exists only if it has started. It
// folds nothing, so it also serves a thread that is damaged or half deleted.
func (r *Reader) Subgraphs(ctx context.Context, key events.Key, until uint64) (tasks []fold.Subgraph, err error) {
	var g *graph.Graph
	var next events.Targets
	for event, err := range r.source.Read(ctx, key, streams.Query{Want: streams.Records}) {
		if err != nil {
			return tasks, err
		}
		if event.Seq >= until {
			break
		}
		record, err := events.ParseRecord(event.Data)
		if err != nil {
			return tasks, err
		}
		if record.Type == events.TypeBarrier {
			next = record.Next
			if version := VersionOf(record); version != "" {
				if g, err = r.Definition(version); err != nil {
					return tasks, err
				}
			}
		}
		if g != nil && record.OpensSuperstep() {
			tasks = append(tasks, fold.SubgraphsOf(g, next, events.DigestOf(event.Data))...)
		}
	}
	return tasks, nil
}

// VersionOf is the definition that a record names, or empty.
func VersionOf(record *events.Record) string {
	if record.Version == "" && record.Run != nil {
		return record.Run.Version
	}
	return record.Version
}
