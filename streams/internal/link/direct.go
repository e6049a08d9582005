package link

import (
	"context"
	"strconv"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

// DirectPage is one attempt at a batched get. It stops at the first reply that
// it cannot trust, and then reports that the page is not whole.
func (l *Link) DirectPage(ctx context.Context, stream string, which Selector) (page []Message, whole bool, err error) {
	box, err := l.Mailbox(ctx)
	if err != nil {
		return nil, false, err
	}
	defer func() { box.Release(whole) }()
	request := &nats.Msg{Subject: apiDirectGet + stream, Data: Encode(which)}
	if err := box.Send(request, 0); err != nil {
		return nil, false, err
	}
	for {
		reply, err := box.Receive(ctx, request.Subject)
		if err != nil {
			return page, false, err
		}
		m, ok := parseDirectOf(stream, reply)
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
	return reply.Header.Get(HeaderStatus) == "204" && reply.Header[jetstream.SequenceHeader] == nil &&
		!hidesHeaders(reply)
}

// parseDirectOf refuses the answer of a mirror. One shares the direct gets of its
// origin, though it may lag, take only some subjects, and keep what was deleted.
func parseDirectOf(stream string, reply *nats.Msg) (Message, bool) {
	if names := reply.Header[jetstream.StreamHeader]; len(names) == 0 || names[len(names)-1] != stream {
		return Message{}, false
	}
	return ParseDirect(reply)
}

// ParseDirect reads a message that the server has sent with its place in headers.
func ParseDirect(reply *nats.Msg) (Message, bool) {
	fromServer := func(name string) string {
		if values := reply.Header[name]; len(values) > 0 {
			return values[len(values)-1]
		}
		return ""
	}
	seq, seqErr := strconv.ParseUint(fromServer(jetstream.SequenceHeader), 10, 64)
	stored, timeErr := time.Parse(time.RFC3339Nano, fromServer(jetstream.TimeStampHeaer))
	if seqErr != nil || timeErr != nil || reply.Header[HeaderStatus] != nil || hidesHeaders(reply) {
		return Message{}, false
	}
	subject := fromServer(jetstream.SubjectHeader)
	return Message{Subject: subject, Seq: seq, Time: stored, Header: reply.Header, Data: reply.Data}, true
}
