package link

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"strconv"

	"github.com/nats-io/nats.go"
)

// Put stores one message, at least once, and returns its sequence. If no stream
// takes its subject and create is not nil, create makes that stream.
func (l *Link) Put(ctx context.Context, msg *nats.Msg, create func(context.Context) error) (seq uint64, _ error) {
	err := l.Retry(ctx, func() error {
		reply, err := l.request(ctx, msg)
		if err == nil {
			seq, err = ParseAck(reply)
		}
		if create != nil && errors.Is(err, nats.ErrNoResponders) {
			return cmp.Or(create(ctx), err)
		}
		return err
	})
	return seq, err
}

// ParseAck returns the sequence that a message got. It has a short cut for the usual {"stream":"NAME","seq":N}.
func ParseAck(reply *nats.Msg) (uint64, error) {
	if bytes.HasPrefix(reply.Data, []byte(`{"stream":`)) {
		digits := bytes.TrimSuffix(reply.Data[bytes.LastIndexByte(reply.Data, ':')+1:], []byte("}"))
		if bytes.Count(reply.Data, []byte(",")) == 1 {
			if seq, err := strconv.ParseUint(string(digits), 10, 64); err == nil && seq != 0 {
				return seq, nil
			}
		}
	}
	a, err := parseAnswer(reply)
	if err != nil {
		return 0, err
	}
	return a.Seq, nil
}
