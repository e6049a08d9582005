package inspector

import (
	"context"
	"net/http"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/internal/views"
	"github.com/foldgraph/foldgraph/streams"
)

const (
	// A thread does not know its forks. They are sought among this many of its graph's latest threads.
	forkCandidates = 1000
	parallelReads  = 4
)

// kinship is where a thread came from, as of one head. It never changes.
type kinship struct {
	root   events.Digest // of its first record, which its forks share
	whole  bool          // every record was read, so that origin is known
	origin *origin
}

type forkList struct {
	Forks   []origin `json:"forks"` // each with the step that it was made at
	Partial bool     `json:"partial,omitzero"`
}

func (in *inspector) forks(r *http.Request) (*forkList, error) {
	ctx, thread := r.Context(), r.URL.Query().Get("id")
	header, err := in.reader.Header(ctx, thread)
	if err != nil {
		return nil, err
	}
	own, err := in.readKinship(ctx, thread, "")
	if err != nil {
		return nil, err
	}
	all, _, err := in.roster.list(ctx, in.log)
	if err != nil {
		return nil, err
	}
	candidates := slices.DeleteFunc(slices.Clone(all), func(s views.Summary) bool { return s.Graph != header.Graph || s.Thread == thread })
	list := &forkList{Partial: len(candidates) > forkCandidates}
	candidates = candidates[:min(len(candidates), forkCandidates)]
	origins := make([]*origin, len(candidates))
	var group errgroup.Group
	group.SetLimit(parallelReads)
	for i, candidate := range candidates {
		group.Go(func() error {
			origins[i] = in.originWithin(ctx, candidate, own.root)
			return ctx.Err()
		})
	}
	err = group.Wait()
	for i, from := range origins {
		if from != nil && from.Thread == thread {
			list.Forks = append(list.Forks, origin{candidates[i].Thread, from.Step})
		}
	}
	return list, err
}

// originWithin says where a thread was forked, if it begins with the record root.
func (in *inspector) originWithin(ctx context.Context, thread views.Summary, root events.Digest) *origin {
	k, known := in.kinships.Get(string(thread.Head))
	if !known || k.root == root && !k.whole {
		var err error
		if k, err = in.readKinship(ctx, thread.Thread, root); err != nil {
			return nil // its damage shows where it is opened
		}
		in.kinships.Add(string(thread.Head), k)
	}
	if k.root != root {
		return nil
	}
	return k.origin
}

// readKinship reads past a thread's first record only if that is root.
func (in *inspector) readKinship(ctx context.Context, thread string, root events.Digest) (*kinship, error) {
	k := &kinship{}
	for event, err := range in.Source.Read(ctx, events.KeyOf(thread), streams.Query{Want: streams.Records}) {
		if err != nil {
			return nil, err
		}
		record, err := events.ParseRecord(event.Data)
		switch {
		case err != nil || record.Type == events.TypeDelete:
		case k.root == "":
			if k.root = events.DigestOf(event.Data); k.root != root {
				return k, nil
			}
		case record.Type == events.TypeFork && record.Thread == thread && record.From != nil:
			k.whole, k.origin = true, &origin{record.From.Thread, record.From.Step}
		}
	}
	k.whole = true
	return k, nil
}
