package link

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

// The library's own gets switch to any replica when a stream allows it, so we
// call the API ourselves.
const (
	apiInfo      = "$JS.API.STREAM.INFO."
	apiLeaderGet = "$JS.API.STREAM.MSG.GET."
	apiDirectGet = "$JS.API.DIRECT.GET."
	apiDelete    = "$JS.API.STREAM.MSG.DELETE."
	// APIPurge, with a stream's name, is where a purge is asked for.
	APIPurge = "$JS.API.STREAM.PURGE."
)

// Message is a stored message. The zero value stands for none.
type Message struct {
	Subject string
	Seq     uint64
	Time    time.Time
	Header  nats.Header
	Data    []byte
}

// Selector picks a message: by Seq, the last of a subject, or a subject's next from Seq.
type Selector struct {
	Seq      uint64 `json:"seq,omitzero"`
	Last     string `json:"last_by_subj,omitzero"`
	Next     string `json:"next_by_subj,omitzero"`
	Batch    int    `json:"batch,omitzero"`
	MaxBytes int    `json:"max_bytes,omitzero"`
}

// answer holds what we read from any reply of the API.
type answer struct {
	Error   *jetstream.APIError `json:"error"`
	Seq     uint64              `json:"seq"`
	Total   int                 `json:"total"`
	State   *StreamState        `json:"state"`
	Message *struct {
		Subject string    `json:"subject"`
		Seq     uint64    `json:"seq"`
		Time    time.Time `json:"time"`
		Header  []byte    `json:"hdrs"`
		Data    []byte    `json:"data"`
	} `json:"message"`
}

// StreamState is how much a stream holds.
type StreamState struct {
	Messages uint64            `json:"messages"`
	Bytes    uint64            `json:"bytes"`
	LastSeq  uint64            `json:"last_seq"`
	Subjects map[string]uint64 `json:"subjects"`
}

func parseAnswer(reply *nats.Msg) (a answer, err error) {
	if noResponders(reply) {
		return a, nats.ErrNoResponders
	}
	if err := json.Unmarshal(reply.Data, &a); err != nil {
		return a, fmt.Errorf("JetStream's answer is not JSON: %w", err)
	}
	if a.Error != nil {
		return a, a.Error
	}
	return a, nil
}

// RefusalIn returns the error that a reply of the API holds, if any.
func RefusalIn(reply *nats.Msg) error {
	_, err := parseAnswer(reply)
	return err
}

// Encode is for our own request types, which always can be.
func Encode[T any](request T) []byte {
	data, _ := json.Marshal(request)
	return data
}

// call sends a request that is safe to repeat, until it is answered.
func (l *Link) call(ctx context.Context, subject string, body []byte) (a answer, err error) {
	attempt := func() error {
		reply, err := l.Request(ctx, subject, body)
		if err == nil {
			a, err = parseAnswer(reply)
		}
		return err
	}
	err = l.Retry(ctx, func() error { return l.inTurn(ctx, attempt) })
	return a, err
}

// Get asks the stream's leader, which has every message that was acknowledged.
func (l *Link) Get(ctx context.Context, stream string, which Selector) (Message, error) {
	a, err := l.call(ctx, apiLeaderGet+stream, Encode(which))
	if CodeOf(err) == jetstream.JSErrCodeMessageNotFound {
		err = nil
	}
	return a.message(), err
}

// Last returns a subject's last message, from the leader.
func (l *Link) Last(ctx context.Context, stream, subject string) (Message, error) {
	return l.Get(ctx, stream, Selector{Last: subject})
}

// Next returns a subject's first message after a sequence, from the leader.
func (l *Link) Next(ctx context.Context, stream, subject string, after uint64) (Message, error) {
	return l.Get(ctx, stream, Selector{Seq: after + 1, Next: subject})
}

func (a answer) message() Message {
	if a.Message == nil {
		return Message{}
	}
	m := Message{Subject: a.Message.Subject, Seq: a.Message.Seq, Time: a.Message.Time, Data: a.Message.Data}
	if len(a.Message.Header) > 0 {
		m.Header, _ = nats.DecodeHeadersMsg(a.Message.Header) // a worker's malformed one counts as none
	}
	return m
}

// GetAll is Get for up to a window of messages at once. A stream with one
// replica is asked directly, which costs half as much.
func (l *Link) GetAll(ctx context.Context, stream string, which []Selector, replicas int) ([]Message, error) {
	found := make([]Message, len(which))
	api, parse := apiDirectGet, func(reply *nats.Msg) (Message, bool) { return parseDirectOf(stream, reply) }
	if replicas > 1 {
		api, parse = apiLeaderGet, func(reply *nats.Msg) (Message, bool) {
			a, err := parseAnswer(reply)
			return a.message(), err == nil
		}
	}
	subject := api + stream
	err := l.inTurn(ctx, func() error {
		return l.Exchange(ctx, len(which),
			func(i int) *nats.Msg { return &nats.Msg{Subject: subject, Data: Encode(which[i])} },
			func(i int, reply *nats.Msg) { found[i], _ = parse(reply) })
	})
	if err != nil && !Retriable(err) {
		return nil, Explain(err)
	}
	for i := range found {
		if found[i].Seq == 0 {
			found[i], err = l.Get(ctx, stream, which[i])
			if err != nil {
				return nil, err
			}
		}
	}
	return found, nil
}

// State asks the stream's leader.
func (l *Link) State(ctx context.Context, stream string) (StreamState, error) {
	a, err := l.call(ctx, apiInfo+stream, nil)
	if a.State == nil {
		return StreamState{}, err
	}
	return *a.State, err
}

// Subjects lists, sorted, those that match filter and hold a message.
func (l *Link) Subjects(ctx context.Context, stream, filter string) ([]string, error) {
	counts, err := l.Counts(ctx, stream, filter)
	return slices.Sorted(maps.Keys(counts)), err
}

// Counts says how many messages each of the [Link.Subjects] holds. It reads the server's index, and no message.
func (l *Link) Counts(ctx context.Context, stream, filter string) (map[string]uint64, error) {
	request := struct {
		Filter string `json:"subjects_filter"`
		Offset int    `json:"offset"`
	}{Filter: filter}
	all := map[string]uint64{}
	for {
		a, err := l.call(ctx, apiInfo+stream, Encode(request))
		if err != nil || a.State == nil {
			return nil, err
		}
		maps.Copy(all, a.State.Subjects)
		if request.Offset += len(a.State.Subjects); len(a.State.Subjects) == 0 || request.Offset >= a.Total {
			return all, nil
		}
	}
}

// Everything is the bound on sequences that leaves none out.
const Everything = ^uint64(0)

// Purge removes a subject's messages below a sequence, and leaves their bytes on disk.
func (l *Link) Purge(ctx context.Context, stream, subject string, below uint64) error {
	request := jetstream.StreamPurgeRequest{Subject: subject, Sequence: below}
	switch below {
	case 0, 1: // which the server would read as no bound
		return nil
	case Everything:
		request.Sequence = 0
	}
	_, err := l.call(ctx, APIPurge+stream, Encode(request))
	return err
}

// Remove deletes one message. To erase it, the server rewrites its whole block.
func (l *Link) Remove(ctx context.Context, stream string, seq uint64, erase bool) error {
	_, err := l.call(ctx, apiDelete+stream, Encode(struct {
		Seq     uint64 `json:"seq"`
		NoErase bool   `json:"no_erase"`
	}{seq, !erase}))
	if CodeOf(err) != 0 {
		if left, getErr := l.Get(ctx, stream, Selector{Seq: seq}); getErr == nil && left.Seq == 0 {
			return nil // an earlier attempt, or another process, removed it
		}
	}
	return err
}
