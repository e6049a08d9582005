package ops

import (
	"context"

	"github.com/foldgraph/foldgraph/streams"
)

// Rejection is a message that could not be used, and why.
type Rejection = streams.Rejection

// Rejections lists the messages that were set aside, oldest first: those of a graph, or all for no name.
func (e *Engine) Rejections(ctx context.Context, request GraphRequest) ([]Rejection, error) {
	if err := e.admitOnStore(ctx, request.Caller, readStore); err != nil {
		return nil, err
	}
	return e.store.Rejections(ctx, request.Name)
}

// FailedCall is a message to the NATS API that has failed, and had no subject for a reply.
type FailedCall struct {
	Subject, Thread string
	Body            []byte
	Cause           error
}

// SetAside keeps a failed call for [Engine.Rejections], since nobody else hears of it.
func (e *Engine) SetAside(ctx context.Context, call FailedCall) error {
	rejection := Rejection{
		Time: now(), Kind: "call", Reason: call.Cause.Error(), Thread: call.Thread, Subject: call.Subject,
	}
	return e.store.SetAside(ctx, e.store.Quote(rejection, call.Body))
}
