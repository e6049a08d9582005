package httpapi

import (
	"unicode/utf8"

	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/internal/service"
	"github.com/foldgraph/foldgraph/streams"
)

const (
	keyHeader   = "Idempotency-Key"
	maxKeyBytes = 1024
)

// part names one of the records that a request may make. A thread takes each
// request ID once, so each part has its own, which is the key and the part.
type part string

const (
	wholeRequest part = ""
	creation     part = " (create)"
	deletion     part = " (delete)"
)

func (x *exchange) readKey() error {
	x.key = x.r.Header.Get(keyHeader)
	if len(x.key) > maxKeyBytes || !utf8.ValidString(x.key) {
		return badRequest("the header %s must be UTF-8 text of at most %d bytes", keyHeader, maxKeyBytes)
	}
	return nil
}

// origin is empty for a request that has no key.
func (x *exchange) origin(p part) events.Origin {
	if x.key == "" {
		return events.Origin{}
	}
	return events.Origin{Request: x.key + string(p)}
}

// writerOf is [exchange.writer] for one part of the request.
func (x *exchange) writerOf(p part) service.Caller {
	by := x.writer()
	by.Origin = x.origin(p)
	return by
}

// stopper is [exchange.writer] for stopping a run on the way. A run stops only
// once, so that needs no request ID.
func (x *exchange) stopper() service.Caller {
	by := x.writer()
	by.Origin = events.Origin{}
	return by
}

// newThreadID is the same for each try of a request that has a key. The scope
// tells apart requests that make different things.
func (x *exchange) newThreadID(scope string) string {
	if x.key == "" {
		return events.NewID()
	}
	return "request-" + string(events.KeyOf(scope+"\x00"+x.key))
}

// deletedBefore reports whether an earlier try of this request has deleted the
// thread, and all of its events. The ID may be in use again since.
func (a *API) deletedBefore(x *exchange) (bool, error) {
	if x.key == "" {
		return false, nil
	}
	for event, err := range a.stack.Store.Read(x.ctx, events.KeyOf(x.thread()), streams.Query{Want: streams.Records}) {
		if err != nil {
			return false, err
		}
		record, err := events.ParseRecord(event.Data)
		if err != nil || record.Type != events.TypeDelete {
			break // tombstones come first, and a damaged thread can be deleted too
		}
		if record.Origin == x.origin(deletion) {
			return true, nil
		}
	}
	return false, nil
}

// stepOf is the step that an edit has made, also if the thread has gone on since.
func (a *API) stepOf(x *exchange, edit *service.Outcome) (int, error) {
	if !edit.Repeated {
		return edit.Step, nil
	}
	then, err := a.stack.Await(x.ctx, edit.Thread, edit.Call)
	if err != nil {
		return 0, err
	}
	return then.Step, nil
}

// repeatedRun returns the run that an earlier try of this request has made, or nil.
func (a *API) repeatedRun(x *exchange, outcome *service.Outcome) (*run, error) {
	if !outcome.Repeated {
		return nil, nil
	}
	l, err := a.ledger(x.ctx, outcome.Thread)
	if err != nil {
		return nil, err
	}
	return l.byID[outcome.Call], nil
}
