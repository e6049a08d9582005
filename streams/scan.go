package streams

import (
	"context"
	"iter"
	"strconv"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

const (
	pageBytes = 2 << 20
	// smallPage follows a page that broke off, and then doubles.
	smallPage = 16
	// maxScans bounds the pages in flight, which a server buffers for the connection.
	maxScans = 8
)

// pages returns the next messages in order, or none at the end.
type pages func(context.Context) ([]message, error)

// listed gives messages that are already at hand.
func listed(messages ...message) pages {
	return func(context.Context) (page []message, _ error) {
		page, messages = messages, nil
		return page, nil
	}
}

// scan reads a subject's messages from after+1 to upTo, a sequence that the
// leader is known to hold. Any replica may answer, since what it has is a prefix
// of the stream; when it has nothing more, the leader says whether that is so.
func (s *Store) scan(stream, subject string, after, upTo uint64) pages {
	size := window
	return func(ctx context.Context) ([]message, error) {
		if after >= upTo {
			return nil, nil
		}
		page, whole, err := s.directPage(ctx, stream, selector{
			Seq: after + 1, Next: subject, Batch: int(min(uint64(size), upTo-after)), MaxBytes: pageBytes,
		})
		if err != nil && !transient(err) {
			return nil, explain(err)
		}
		if size = min(2*size, window); !whole {
			size = smallPage
		}
		if len(page) == 0 {
			next, err := s.next(ctx, stream, subject, after)
			if err != nil || next.seq == 0 {
				return nil, err
			}
			page = append(page, next)
		}
		after = page[len(page)-1].seq
		for len(page) > 0 && page[len(page)-1].seq > upTo {
			page = page[:len(page)-1]
		}
		return page, nil
	}
}

// directPage is one attempt at a batched get. It stops at the first reply that
// it cannot trust, and then reports that the page is not whole.
func (s *Store) directPage(ctx context.Context, stream string, which selector) (page []message, whole bool, err error) {
	select {
	case s.scans <- struct{}{}:
		defer func() { <-s.scans }()
	case <-ctx.Done():
		return nil, false, ctx.Err()
	}
	box, err := s.link.mailbox(ctx)
	if err != nil {
		return nil, false, err
	}
	defer func() { box.release(whole) }()
	request := &nats.Msg{Subject: apiDirectGet + stream, Data: encode(which)}
	if err := box.send(request, 0); err != nil {
		return nil, false, err
	}
	for {
		reply, err := box.receive(ctx, request.Subject)
		if err != nil {
			return page, false, err
		}
		m, ok := parseDirect(reply)
		if !ok {
			return page, endsBatch(reply), nil
		}
		page = append(page, m)
	}
}

// A stored message's own headers come first in a reply, and the server's follow.
// A worker could end its own early, and so hide the true sequence behind one of
// its choice. Then the reply is larger than what was parsed from it, by more
// than loose spacing in a few headers could make up for.
const (
	maxTrustedHeaders = 32
	headerFrameBytes  = len("NATS/1.0\r\n\r\n")
)

func hidesHeaders(reply *nats.Msg) bool {
	parsed, count := headerFrameBytes+len(reply.Subject)+len(reply.Reply)+len(reply.Data), 0
	for name, values := range reply.Header {
		for _, value := range values {
			parsed += len(name) + len(": \r\n") + len(value)
			count++
		}
	}
	return count > maxTrustedHeaders || reply.Size() > parsed
}

func endsBatch(reply *nats.Msg) bool {
	return reply.Header.Get(headerStatus) == "204" && reply.Header[jetstream.SequenceHeader] == nil && !hidesHeaders(reply)
}

// parseDirect reads a message that the server has sent with its place in headers.
func parseDirect(reply *nats.Msg) (message, bool) {
	servers := func(name string) string {
		if values := reply.Header[name]; len(values) > 0 {
			return values[len(values)-1]
		}
		return ""
	}
	seq, seqErr := strconv.ParseUint(servers(jetstream.SequenceHeader), 10, 64)
	stored, timeErr := time.Parse(time.RFC3339Nano, servers(jetstream.TimeStampHeaer))
	if seqErr != nil || timeErr != nil || reply.Header[headerStatus] != nil || hidesHeaders(reply) {
		return message{}, false
	}
	return message{subject: servers(jetstream.SubjectHeader), seq: seq, time: stored, header: reply.Header, data: reply.Data}, true
}

// merge interleaves sources that are each in order. It ends after an error.
func merge(ctx context.Context, before func(a, b *message) bool, sources ...pages) iter.Seq2[message, error] {
	return func(yield func(message, error) bool) {
		pending, ended := make([][]message, len(sources)), make([]bool, len(sources))
		for {
			first := -1
			for i, source := range sources {
				if len(pending[i]) == 0 && !ended[i] {
					var err error
					if pending[i], err = source(ctx); err != nil {
						yield(message{}, err)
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

func bySequence(a, b *message) bool { return a.seq < b.seq }

// messages yields what a subject holds after a sequence.
func (s *Store) messages(ctx context.Context, stream, subject string, after uint64) iter.Seq2[message, error] {
	return func(yield func(message, error) bool) {
		last, err := s.last(ctx, stream, subject)
		if err != nil {
			yield(message{}, err)
			return
		}
		merge(ctx, bySequence, s.scan(stream, subject, after, last.seq))(yield)
	}
}
