//go:build unix

package e2e

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"sync"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/internal/natstest"
)

const callTimeout = 5 * time.Second

var errNoOutcome = errors.New("the call has no known outcome")

// retryingClient calls the NATS API through any of the servers.
type retryingClient struct {
	tally   // of the attempts, by outcome
	cluster *faultCluster
	conns   []*nats.Conn

	refusing sync.Mutex
	refusals []oddRefusal
}

// oddRefusal is an error that no call of this load deserves.
type oddRefusal struct {
	began time.Time
	code  events.Code
	text  string
}

func newRetryingClient(c *faultCluster) *retryingClient {
	api := &retryingClient{cluster: c}
	for _, address := range c.addresses {
		api.conns = append(api.conns, natstest.Connect(c.t, "nats://"+address, nats.ReconnectWait(250*time.Millisecond), nats.ReconnectBufSize(-1)))
	}
	return api
}

// try makes one attempt.
func (api *retryingClient) try(ctx context.Context, name, body string) (*events.Result, error) {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	began := time.Now()
	reply, err := api.conns[rand.IntN(len(api.conns))].RequestWithContext(ctx, "fg.api."+name, []byte(body))
	if err != nil {
		api.add("unanswered")
		return nil, errNoOutcome
	}
	result := new(events.Result)
	err = events.Unmarshal(reply.Data, result)
	if err == nil && reply.Header.Get("Nats-Service-Error") == "" {
		api.add("ok")
		return result, nil
	}
	var code events.Code
	if result.Error != nil {
		code = result.Error.Code
	}
	if api.add(string(code)); code != "unavailable" && code != "busy" {
		api.refusing.Lock()
		defer api.refusing.Unlock()
		api.refusals = append(api.refusals, oddRefusal{began, code, fmt.Sprintf("%s %s: %s", name, body, reply.Data)})
	}
	return nil, errNoOutcome
}

// call repeats a call until it succeeds, or ctx ends.
func (api *retryingClient) call(ctx context.Context, name, body string) (*events.Result, error) {
	for wait := 50 * time.Millisecond; ; wait = min(2*wait, time.Second) {
		result, err := api.try(ctx, name, body)
		if err == nil || !idle(ctx, wait) {
			return result, err
		}
	}
}

// check allows an odd refusal only where a stale read explains it.
func (api *retryingClient) check() {
	shown := 0
	for _, r := range api.refusals {
		stale := api.cluster.freshAsOf(r.began).Before(r.began) && (r.code == "unknown_thread" || r.code == "wrong_call")
		if !stale && shown < 20 {
			shown++
			api.cluster.t.Errorf("at %s, %s", r.began.Format(time.TimeOnly), r.text)
		}
	}
}
