package views

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"

	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/streams"
)

const (
	cachedTimelines = 8
	// A listing is reused for this many times as long as it took, so that
	// those who poll spend at most a tenth of the time on listing.
	listingReuse = 9
)

// cache holds the views that are polled, and cost too much to make each time.
type cache struct {
	timelines *lru.Cache[string, *Timeline]
	ancestry  *lru.Cache[events.Digest, ancestry] // by a thread's head

	listingMutex      sync.Mutex
	listing           Listing
	listedAt, staleAt time.Time
}

func newCache() *cache {
	c := &cache{}
	c.timelines, _ = lru.New[string, *Timeline](cachedTimelines) // only a size below 1 fails
	c.ancestry, _ = lru.New[events.Digest, ancestry](4 * forkCandidates)
	return c
}

// Listing is all threads but subgraphs, the latest first. It must not be modified.
type Listing struct {
	Threads    []Summary
	Unreadable int
}

// RecentListing returns what list gives, or has given a little earlier but not before notBefore.
func (l *Log) RecentListing(notBefore time.Time, list func() (Listing, error)) (Listing, error) {
	c := l.cache
	c.listingMutex.Lock()
	defer c.listingMutex.Unlock()
	began := time.Now()
	if began.Before(c.staleAt) && c.listedAt.After(notBefore) {
		return c.listing, nil
	}
	listing, err := list()
	if err != nil {
		return Listing{}, err
	}
	c.listing, c.listedAt, c.staleAt = listing, began, time.Now().Add(listingReuse*time.Since(began))
	return listing, nil
}

// List reads the last record of every thread.
func (l *Log) List(ctx context.Context) (listing Listing, _ error) {
	for thread, err := range l.Threads(ctx, Filter{TopLevel: true}) {
		switch {
		case errors.Is(err, streams.ErrDamaged):
			listing.Unreadable++
		case err != nil:
			return Listing{}, err
		default:
			listing.Threads = append(listing.Threads, thread)
		}
	}
	slices.SortFunc(listing.Threads, func(a, b Summary) int {
		return cmp.Or(cmp.Compare(b.LastActivity, a.LastActivity), cmp.Compare(a.Thread, b.Thread))
	})
	return listing, nil
}
