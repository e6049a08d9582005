package views

import (
	"context"
	"errors"
	"slices"
	"strings"
	"sync"

	"golang.org/x/sync/errgroup"

	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/streams"
)

// A thread does not know its forks. They are found by their first records, which are its own,
// and only a thread that begins so is read further.

const (
	// forkCandidates is how many of a graph's latest threads [Log.Forks] looks at.
	forkCandidates = 1000
	parallelReads  = 8
)

// Lineage is where a fork's records came from.
type Lineage struct {
	origin  *events.Place   // that it was forked at
	sources map[string]bool // each thread that it has records of, and whether that is a subgraph
}

// Includes reports whether the fork has a copy of records of a thread, or of one of its subgraphs.
func (l *Lineage) Includes(thread string) bool {
	for source, isSubgraph := range l.sources {
		if source == thread || isSubgraph && strings.HasPrefix(source, thread+"/") {
			return true
		}
	}
	return false
}

// readLineage returns what it could read, even with an error.
func (l *Log) readLineage(ctx context.Context, thread string) (*Lineage, error) {
	found := &Lineage{sources: map[string]bool{}}
	err := l.scanRecords(ctx, thread, func(e events.Decoded) bool {
		record := e.Record
		from, isSubgraph := record.ForkedFrom(), record.Owner != ""
		if from != nil {
			found.sources[from.Thread] = found.sources[from.Thread] || isSubgraph
		}
		if record.Thread != thread {
			found.sources[record.Thread] = isSubgraph
		} else if from != nil {
			found.origin = from
		}
		return true
	})
	return found, err
}

// mayBeFork also holds for an ID that is in use again, since a fork that is given the ID
// of its deleted ancestor begins with records of that ID.
func (l *Log) mayBeFork(ctx context.Context, thread string) (bool, error) {
	first, err := l.source.FirstRecord(ctx, events.KeyOf(thread))
	if err != nil {
		return false, err
	}
	record := events.Decode(first).Record
	return record == nil || record.IsTombstone() || record.Thread != thread, nil
}

// rootOf is the digest of a thread's first record, which its forks share.
func (l *Log) rootOf(ctx context.Context, thread string) (root events.Digest, err error) {
	err = l.scanRecords(ctx, thread, func(e events.Decoded) bool {
		root = e.Digest
		return false
	})
	return root, err
}

// Lineages returns that of every fork, by its ID. It passes over damage, which verify reports.
func (l *Log) Lineages(ctx context.Context) (map[string]*Lineage, error) {
	var mutex sync.Mutex
	found := map[string]*Lineage{}
	group, reading := errgroup.WithContext(ctx)
	group.SetLimit(parallelReads)
	for summary, err := range l.Threads(reading, Filter{TopLevel: true}) {
		group.Go(func() error {
			if err != nil {
				return unlessDamaged(err)
			}
			suspected, err := l.mayBeFork(reading, summary.Thread)
			if !suspected {
				return unlessDamaged(err)
			}
			lineage, err := l.readLineage(reading, summary.Thread)
			mutex.Lock()
			defer mutex.Unlock()
			found[summary.Thread] = lineage
			return unlessDamaged(err)
		})
	}
	return found, group.Wait()
}

func unlessDamaged(err error) error {
	if errors.Is(err, streams.ErrDamaged) {
		return nil
	}
	return err
}

// ForkList is the forks of a thread, each with the step that it was made at.
type ForkList struct {
	Forks   []events.Place `json:"forks"`
	Partial bool           `json:"partial,omitzero"` // not every thread of its graph was searched
}

// ancestry is what has been read of where a thread came from, as of one head.
type ancestry struct {
	root    events.Digest
	lineage *Lineage // nil until that root is sought
}

// Forks searches a listing for the threads that were forked from one.
func (l *Log) Forks(ctx context.Context, thread string, listing Listing) (*ForkList, error) {
	header, err := l.reader.Header(ctx, thread)
	if err != nil {
		return nil, err
	}
	root, err := l.rootOf(ctx, thread)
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
			origins[i] = l.forkOrigin(ctx, candidate, root)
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
// It is nil for one that cannot be read, whose damage shows where it is opened.
func (l *Log) forkOrigin(ctx context.Context, thread Summary, root events.Digest) *events.Place {
	found, known := l.cache.ancestry.Get(thread.Head)
	if !known {
		own, err := l.rootOf(ctx, thread.Thread)
		if err != nil {
			return nil
		}
		found.root = own
		l.cache.ancestry.Add(thread.Head, found)
	}
	if found.root != root {
		return nil
	}
	if found.lineage == nil {
		lineage, err := l.readLineage(ctx, thread.Thread)
		if err != nil {
			return nil
		}
		found.lineage = lineage
		l.cache.ancestry.Add(thread.Head, found)
	}
	return found.lineage.origin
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
