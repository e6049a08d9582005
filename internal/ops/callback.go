package ops

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/fold"
	"github.com/foldgraph/foldgraph/internal/callback"
	"github.com/foldgraph/foldgraph/internal/leaf/refusal"
	"github.com/foldgraph/foldgraph/internal/service"
	"github.com/foldgraph/foldgraph/nodes"
	"github.com/foldgraph/foldgraph/streams"
)

// callbackActor is who a callback's signal is from.
const callbackActor = "callback"

// The errors of [Engine.Callback]. None tells anything of a thread.
var (
	ErrUnknownCallback = callback.ErrUnknown
	ErrCallbackGone    = fold.ErrCallbackGone
	ErrCallbackBody    = errors.New("the body is not valid JSON, a form or text")
)

// CallbackRequest is a POST to a callback's URL.
type CallbackRequest struct {
	Token       string
	ContentType string
	Body        io.Reader // it is read only if the token is good
}

// Callback delivers a callback's signal to its run. A repeat succeeds, and changes nothing.
func (e *Engine) Callback(ctx context.Context, request CallbackRequest) error {
	c, err := e.callbacks.issuer.Open(request.Token)
	if err != nil {
		return err
	}
	body, err := io.ReadAll(io.LimitReader(request.Body, events.MaxValueBytes+1))
	if err != nil {
		return errors.Join(ErrCallbackBody, err)
	}
	value, badBody := callbackValue(body, request.ContentType)
	_, err = e.do(ctx, runThreads, "", service.Operation{
		// The request ID outlasts the run, so a repeat still succeeds once that has ended.
		Caller: Caller{Actor: callbackActor, Origin: events.Origin{Request: c.ID()}},
		Thread: c.Thread, OnSubgraph: true,
		Decide: func(t *service.Turn) (*fold.Proposal, error) {
			if t.HasHad(c) {
				return nil, nil
			}
			if err := e.checkCallbackIsGood(ctx, t.Thread.Thread, c); err != nil {
				return nil, err
			}
			if badBody != nil {
				return nil, badBody
			}
			return t.Deliver(t.Stamp(), c, value)
		},
	})
	if errors.Is(err, ErrNoThread) {
		return ErrCallbackGone
	}
	return err
}

func callbackValue(body []byte, contentType string) (value any, err error) {
	if len(body) <= events.MaxValueBytes {
		value, err = nodes.DecodePosted(body, contentType)
	}
	if err == nil {
		err = events.CheckValue(value)
	}
	if err != nil {
		return nil, fmt.Errorf("%w: %w", ErrCallbackBody, err)
	}
	if len(body) > events.MaxValueBytes || events.JSONSize(value) > events.MaxValueBytes {
		return nil, streams.ErrTooLarge
	}
	return value, nil
}

// checkCallbackIsGood refuses a callback whose run cannot go on, here or in an owner.
func (e *Engine) checkCallbackIsGood(ctx context.Context, t *fold.Thread, c fold.Callback) error {
	if !t.Accepts(c) {
		return ErrCallbackGone
	}
	for child := t.Header(); child.Owner != ""; {
		owner, err := e.reader.Open(ctx, child.Owner)
		if err != nil {
			return err
		}
		if !owner.KeepsSubgraph(child.Thread) {
			return ErrCallbackGone
		}
		child = owner.Header()
	}
	return nil
}

// CallbackConfig says where callbacks are delivered. With no PublicURL, the
// process asks one that has it for the URLs that its tasks need.
type CallbackConfig struct {
	PublicURL string
	Key       string // by default an embedded store's own
}

// CheckPublicURL says why a URL cannot be a [CallbackConfig]'s.
func CheckPublicURL(url string) error { return callback.CheckPublicURL(url) }

// callbackRunner is the runner's name under which every process that has the key answers.
const callbackRunner = "callbacks"

// callbacks makes the URLs for this process's tasks, and for those of processes that have no key.
type callbacks struct {
	store  *streams.Store
	issuer *callback.Issuer // nil if this process has no URL or no key
	stop   func()
}

func openCallbacks(store *streams.Store, cfg CallbackConfig) (c callbacks, err error) {
	c.store = store
	if cfg.PublicURL == "" {
		return c, nil
	}
	key := strings.TrimSpace(cfg.Key) // a secret from a file often ends in a newline
	if key == "" {
		key, err = store.CallbackKey()
	}
	if err != nil {
		return c, fmt.Errorf("the key of callbacks: %w", err)
	}
	if key == "" {
		return c, refusal.WrongCall("callbacks on an existing server need a key")
	}
	c.issuer, err = callback.NewIssuer(cfg.PublicURL, key)
	if err != nil {
		return c, refusal.WrongCall("%w", err)
	}
	c.stop, err = store.ServePings(callbackRunner, c.answer)
	return c, err
}

func (c callbacks) answer(request []byte) []byte {
	var asked fold.Callback
	if events.Unmarshal(request, &asked) != nil {
		return nil
	}
	url, _ := c.issuer.URL(asked) // the asker reports an empty answer
	return []byte(url)
}

func (c callbacks) url(ctx context.Context, wanted fold.Callback) (string, error) {
	if c.issuer != nil {
		return c.issuer.URL(wanted)
	}
	request, err := events.Marshal(wanted)
	if err != nil {
		return "", err
	}
	url, err := c.store.Ask(ctx, callbackRunner, request)
	if errors.Is(err, streams.ErrNoRunner) || err == nil && len(url) == 0 {
		return "", errors.New("no service takes callbacks; start one with engine serve --http ADDR, " +
			"and on an existing server also --callback-key")
	}
	return string(url), err
}

func (c callbacks) close() {
	if c.stop != nil {
		c.stop()
	}
}
