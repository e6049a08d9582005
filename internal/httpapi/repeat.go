package httpapi

import (
	"unicode/utf8"

	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/internal/ops"
	"github.com/foldgraph/foldgraph/internal/views"
)

const (
	keyHeader   = "Idempotency-Key"
	maxKeyBytes = 1024
)

// A thread takes each request ID once. These suffixes let one key create a thread, run it and delete it.
const (
	createSuffix = " (create)"
	deleteSuffix = " (delete)"
)

func (x *exchange) readKey() error {
	key := x.r.Header.Get(keyHeader)
	if len(key) > maxKeyBytes || !utf8.ValidString(key) {
		return badRequest("the header %s must be UTF-8 text of at most %d bytes", keyHeader, maxKeyBytes)
	}
	x.key = ops.RequestID(x.caller(), key)
	return nil
}

// writerWith is [exchange.writer] with a suffix to the key, if there is a key.
func (x *exchange) writerWith(suffix string) ops.Caller {
	by := x.writer()
	if x.key != "" {
		by.Origin.Request += suffix
	}
	return by
}

// newThreadID is the same for each try of a request that has a key. The scope
// tells apart requests that make different things.
func (x *exchange) newThreadID(scope string) string {
	x.generated = events.NewID()
	if x.key != "" {
		x.generated = "request-" + string(events.KeyOf(scope+"\x00"+x.key))
	}
	return x.generated
}

// stepOf is the step that an edit has made, also if the thread has gone on since.
func (a *API) stepOf(x *exchange, edit *ops.Outcome) (int, error) {
	if !edit.Repeated {
		return edit.Step, nil
	}
	then, err := a.engine.Await(x.ctx, ops.AwaitRequest{Caller: x.caller(), Thread: edit.Thread, Call: edit.Call})
	if err != nil {
		return 0, err
	}
	return then.Step, nil
}

// repeatedRun returns the run that an earlier try of this request has made, or nil.
func (a *API) repeatedRun(x *exchange, outcome *ops.Outcome) (*views.Call, error) {
	if !outcome.Repeated {
		return nil, nil
	}
	return a.lookUpRun(x, outcome.Thread, outcome.Call)
}
