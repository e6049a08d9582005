package views

import (
	"context"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/streams"
)

const (
	// A thread does not know its forks. They are sought among this many of its graph's latest threads.
	forkCandidates = 1000
	parallelReads  = 4
)

// ForkList is the forks of a thread, each with the step that it was made at.
type ForkList struct {
	Forks   []events.Place `json:"forks"`
	Partial bool           `json:"partial,omitzero"` // not every thread of its graph was searched
}

// ancestry is where a thread came from, as of one head.
type ancestry struct {
	root   events.Digest // of its first record, which its forks share
	whole  bool          // every record was read, so that origin is known
	origin *events.Place
}

// Forks searches a [Log.RecentListing] for the forks of a thread.
func (l *Log) Forks(ctx context.Context, thread string, notBefore time.Time) (*ForkList, error) {
	header, err := l.reader.Header(ctx, thread)
	if err != nil {
		return nil, err
	}
	own, err := l.readAncestry(ctx, thread, "")
	if err != nil {
		return nil, err
	}
	listing, err := l.RecentListing(ctx, notBefore)
	if err != nil {
		return nil, err
	}
	candidates := slices.DeleteFunc(slices.Clone(listing.Threads), func(s Summary) bool {
		return s.Graph != header.Graph || s.Thread == thread
	})
	list := &ForkList{Partial: len(candidates) > forkCandidates}
	candidates = candidates[:min(len(candidates), forkCandidates)]

	origins := make([]*events.Place, len(candidates))
	var group errgroup.Group
	group.SetLimit(parallelReads)
	for i, candidate := range candidates {
		group.Go(func() error {
			origins[i] = l.forkOrigin(ctx, candidate, own.root)
			return ctx.Err()
		})
	}
	err = group.Wait()
	for i, from := range origins {
		if from != nil && from.Thread == thread {
			list.Forks = append(list.Forks, events.Place{Thread: candidates[i].Thread, Step: from.Step})
		}
	}
	return list, err
}

// forkOrigin says where a thread was forked, if it begins with the record root.
func (l *Log) forkOrigin(ctx context.Context, thread Summary, root events.Digest) *events.Place {
	found, known := l.cache.ancestry.Get(thread.Head)
	if !known || found.root == root && !found.whole {
		var err error
		found, err = l.readAncestry(ctx, thread.Thread, root)
		if err != nil {
			return nil // its damage shows where it is opened
		}
		l.cache.ancestry.Add(thread.Head, found)
	}
	if found.root != root {
		return nil
	}
	return found.origin
}

// readAncestry reads past a thread's first record only if that is root.
func (l *Log) readAncestry(ctx context.Context, thread string, root events.Digest) (found ancestry, err error) {
	err = l.scanRecords(ctx, thread, func(e events.Decoded) bool {
		if found.root == "" {
			found.root = e.Digest
		}
		if from := e.Record.ForkedFrom(); from != nil && e.Record.Thread == thread {
			found.origin = from
		}
		found.whole = found.root == root
		return found.whole
	})
	return found, err
}

// Created is when a thread was made, or zero if it does not exist. That is the time of
// the first record with its own ID, since a fork begins with those of its source.
func (l *Log) Created(ctx context.Context, thread string) (created events.Time, err error) {
	err = l.scanRecords(ctx, thread, func(e events.Decoded) bool {
		if e.Record.Thread == thread {
			created = e.Record.Time
		}
		return created == 0
	})
	return created, err
}

// scanRecords visits a thread's records without folding them, until visit returns
// false. It skips tombstones, and what does not parse.
func (l *Log) scanRecords(ctx context.Context, thread string, visit func(events.Decoded) bool) error {
	for event, err := range l.source.Read(ctx, events.KeyOf(thread), streams.Query{Want: streams.Records}) {
		if err != nil {
			return err
		}
		decoded := events.Decode(event)
		if decoded.Err == nil && !decoded.Record.IsTombstone() && !visit(decoded) {
			break
		}
	}
	return nil
}
