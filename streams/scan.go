package streams

import (
	"context"
	"iter"

	"github.com/foldgraph/foldgraph/streams/internal/link"
)

const (
	pageBytes = 2 << 20
	// smallPage follows a page that broke off.
	smallPage = 32
	// maxScans bounds the pages in flight, which a server buffers for the connection.
	maxScans = 8
)

// pages returns the next messages in order, or none at the end.
type pages func(context.Context) ([]link.Message, error)

// listed gives messages that are already at hand.
func listed(messages ...link.Message) pages {
	return func(context.Context) (page []link.Message, _ error) {
		page, messages = messages, nil
		return page, nil
	}
}

// scan reads a subject's messages from after+1 to upTo, a sequence that the
// leader is known to hold. Any replica may answer, since what it has is a prefix
// of the stream; when it has nothing more, the leader says whether that is so.
func (s *Store) scan(stream, subject string, after, upTo uint64) pages {
	c := &cursor{Store: s, stream: stream, subject: subject, after: after, upTo: upTo, size: link.Window}
	if s.embedded != nil {
		c.size = smallPage // enough to tell a long scan from a short one
	}
	return c.nextPage
}

// cursor is one scan.
type cursor struct {
	*Store
	stream, subject string
	after, upTo     uint64
	size            int  // of the next page
	long            bool // the last page was full

	pager *pager       // has delivered all up to after, unless it is nil
	ahead chan fetched // the next page, if it has been asked for
}

type fetched struct {
	page []link.Message
	err  error
}

// nextPage keeps one page ahead in a long scan, so the server works while the caller does.
func (c *cursor) nextPage(ctx context.Context) ([]link.Message, error) {
	var got fetched
	if c.ahead != nil {
		got, c.ahead = <-c.ahead, nil
	} else {
		got = c.fetch(ctx)
	}
	if got.err == nil && (len(got.page) > smallPage || c.long) && c.after < c.upTo {
		ahead := make(chan fetched, 1)
		c.ahead = ahead
		go func() { ahead <- c.fetch(ctx) }()
	}
	return got.page, got.err
}

func (c *cursor) fetch(ctx context.Context) fetched {
	if c.after >= c.upTo {
		return fetched{}
	}
	page, err := c.attempt(ctx)
	if err != nil && !link.Retriable(err) {
		return fetched{err: link.Explain(err)}
	}
	if len(page) == 0 {
		next, err := c.link.Next(ctx, c.stream, c.subject, c.after)
		if err != nil || next.Seq == 0 {
			return fetched{err: err}
		}
		page = append(page, next)
	}
	c.after = page[len(page)-1].Seq
	for len(page) > 0 && page[len(page)-1].Seq > c.upTo {
		page = page[:len(page)-1]
	}
	return fetched{page: page}
}

// attempt asks once for a page, in the way that suits the scan so far.
func (c *cursor) attempt(ctx context.Context) ([]link.Message, error) {
	select {
	case c.scans <- struct{}{}:
		defer func() { <-c.scans }()
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	left := int(min(c.upTo-c.after, link.Window))
	which := link.Selector{Seq: c.after + 1, Next: c.subject, Batch: left, MaxBytes: pageBytes}
	if c.pager == nil && c.long && c.embedded != nil && left > firstPull {
		c.pager, _ = c.newPager(ctx, c.stream, which) // or else the usual way
	}
	if c.pager != nil {
		if page := c.pager.page(ctx, left); len(page) > 0 {
			return page, nil
		}
		c.pager.close()
		c.pager = nil
	}
	which.Batch = min(c.size, left)
	page, whole, err := c.link.DirectPage(ctx, c.stream, which)
	c.long = len(page) == which.Batch
	c.size = min(4*c.size, link.Window)
	if !whole {
		c.size = smallPage
	}
	return page, err
}

// merge interleaves sources that are each in order. It ends after an error.
func merge(ctx context.Context, before func(a, b *link.Message) bool, sources ...pages) iter.Seq2[link.Message, error] {
	return func(yield func(link.Message, error) bool) {
		ctx, cancel := context.WithCancel(ctx) // for what the sources do ahead
		defer cancel()
		pending, ended := make([][]link.Message, len(sources)), make([]bool, len(sources))
		for {
			first := -1
			for i, source := range sources {
				if len(pending[i]) == 0 && !ended[i] {
					var err error
					pending[i], err = source(ctx)
					if err != nil {
						yield(link.Message{}, err)
						return
					}
					ended[i] = len(pending[i]) == 0
				}
				if !ended[i] && (first < 0 || before(&pending[i][0], &pending[first][0])) {
					first = i
				}
			}
			if first < 0 || !yield(pending[first][0], nil) {
				return
			}
			pending[first] = pending[first][1:]
		}
	}
}

func bySequence(a, b *link.Message) bool { return a.Seq < b.Seq }

// messages yields what a subject holds after a sequence.
func (s *Store) messages(ctx context.Context, stream, subject string, after uint64) iter.Seq2[link.Message, error] {
	return func(yield func(link.Message, error) bool) {
		last, err := s.link.Last(ctx, stream, subject)
		if err != nil {
			yield(link.Message{}, err)
			return
		}
		merge(ctx, bySequence, s.scan(stream, subject, after, last.Seq))(yield)
	}
}
