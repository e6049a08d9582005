package streams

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
	apiPurge     = "$JS.API.STREAM.PURGE."
)

// message is a stored message. The zero value stands for none.
type message struct {
	subject string
	seq     uint64
	time    time.Time
	header  nats.Header
	data    []byte
}

// selector picks a message: by Seq, the last of a subject, or a subject's next from Seq.
type selector struct {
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
	State   *streamState        `json:"state"`
	Message *struct {
		Subject string    `json:"subject"`
		Seq     uint64    `json:"seq"`
		Time    time.Time `json:"time"`
		Header  []byte    `json:"hdrs"`
		Data    []byte    `json:"data"`
	} `json:"message"`
}

type streamState struct {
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

// encode is for our own request types, which always can be.
func encode[T any](request T) []byte {
	data, _ := json.Marshal(request)
	return data
}

// call sends a request that is safe to repeat, until it is answered.
func (s *Store) call(ctx context.Context, subject string, body []byte) (a answer, err error) {
	attempt := func() error {
		reply, err := s.link.request(ctx, subject, body)
		if err == nil {
			a, err = parseAnswer(reply)
		}
		return err
	}
	err = s.link.retry(ctx, func() error { return s.link.inTurn(ctx, attempt) })
	return a, err
}

// get asks the stream's leader, which has every message that was acknowledged.
func (s *Store) get(ctx context.Context, stream string, which selector) (message, error) {
	a, err := s.call(ctx, apiLeaderGet+stream, encode(which))
	if codeOf(err) == jetstream.JSErrCodeMessageNotFound {
		err = nil
	}
	return a.message(), err
}

func (s *Store) last(ctx context.Context, stream, subject string) (message, error) {
	return s.get(ctx, stream, selector{Last: subject})
}

func (s *Store) next(ctx context.Context, stream, subject string, after uint64) (message, error) {
	return s.get(ctx, stream, selector{Seq: after + 1, Next: subject})
}

func (a answer) message() message {
	if a.Message == nil {
		return message{}
	}
	m := message{subject: a.Message.Subject, seq: a.Message.Seq, time: a.Message.Time, data: a.Message.Data}
	if len(a.Message.Header) > 0 {
		m.header, _ = nats.DecodeHeadersMsg(a.Message.Header) // a worker's malformed one counts as none
	}
	return m
}

// getAll is get for up to a window of messages at once. A stream with one
// replica is asked directly, which costs half as much.
func (s *Store) getAll(ctx context.Context, stream string, which []selector) ([]message, error) {
	found := make([]message, len(which))
	api, parse := apiDirectGet, func(reply *nats.Msg) (message, bool) { return parseDirectOf(stream, reply) }
	if s.replicas > 1 {
		api, parse = apiLeaderGet, func(reply *nats.Msg) (message, bool) {
			a, err := parseAnswer(reply)
			return a.message(), err == nil
		}
	}
	subject := api + stream
	err := s.link.inTurn(ctx, func() error {
		return s.link.exchange(ctx, len(which),
			func(i int) *nats.Msg { return &nats.Msg{Subject: subject, Data: encode(which[i])} },
			func(i int, reply *nats.Msg) { found[i], _ = parse(reply) })
	})
	if err != nil && !transient(err) {
		return nil, explain(err)
	}
	for i := range found {
		if found[i].seq == 0 {
			if found[i], err = s.get(ctx, stream, which[i]); err != nil {
				return nil, err
			}
		}
	}
	return found, nil
}

func (s *Store) state(ctx context.Context, stream string) (streamState, error) {
	a, err := s.call(ctx, apiInfo+stream, nil)
	if a.State == nil {
		return streamState{}, err
	}
	return *a.State, err
}

// subjects lists, sorted, those that match filter and hold a message. It reads
// the server's index, and no message.
func (s *Store) subjects(ctx context.Context, stream, filter string) ([]string, error) {
	request := struct {
		Filter string `json:"subjects_filter"`
		Offset int    `json:"offset"`
	}{Filter: filter}
	var all []string
	for {
		a, err := s.call(ctx, apiInfo+stream, encode(request))
		if err != nil || a.State == nil {
			return nil, err
		}
		all = slices.AppendSeq(all, maps.Keys(a.State.Subjects))
		if request.Offset += len(a.State.Subjects); len(a.State.Subjects) == 0 || request.Offset >= a.Total {
			slices.Sort(all)
			return slices.Compact(all), nil
		}
	}
}

// everything, as a bound on sequences, leaves none out.
const everything = ^uint64(0)

// purge removes a subject's messages below a sequence, and leaves their bytes on disk.
func (s *Store) purge(ctx context.Context, stream, subject string, below uint64) error {
	request := jetstream.StreamPurgeRequest{Subject: subject, Sequence: below}
	switch below {
	case 0, 1: // which the server would read as no bound
		return nil
	case everything:
		request.Sequence = 0
	}
	_, err := s.call(ctx, apiPurge+stream, encode(request))
	return err
}

// remove deletes one message. To erase it, the server rewrites its whole block.
func (s *Store) remove(ctx context.Context, stream string, seq uint64, erase bool) error {
	_, err := s.call(ctx, apiDelete+stream, encode(struct {
		Seq     uint64 `json:"seq"`
		NoErase bool   `json:"no_erase"`
	}{seq, !erase}))
	if codeOf(err) != 0 {
		if left, getErr := s.get(ctx, stream, selector{Seq: seq}); getErr == nil && left.seq == 0 {
			return nil // an earlier attempt, or another process, removed it
		}
	}
	return err
}

// unlessNoStream treats a derived stream that does not exist as empty.
func unlessNoStream(err error) error {
	if isNoStream(err) {
		return nil
	}
	return err
}
