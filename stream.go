package foldgraph

import (
	"cmp"
	"context"
	"iter"

	"github.com/foldgraph/foldgraph/internal/leaf/refusal"
	"github.com/foldgraph/foldgraph/internal/ops"
	"github.com/foldgraph/foldgraph/internal/watch"
)

// Stream is [Graph.Run] that yields the run's events as they happen, or with an
// [Answer] and no input, [Graph.Resume]. The last event is an [EventStop] with the
// result, and with the error that Run would return. To leave the loop early is to
// cancel the run.
func (g *Graph[S]) Stream(
	ctx context.Context, e *Engine, thread string, input any, options ...CallOption,
) iter.Seq2[Event[S], error] {
	return func(yield func(Event[S], error) bool) {
		request, err := e.streamRequest(g.program(), thread, input, options)
		if err != nil {
			yield(Event[S]{}, err)
			return
		}
		ended := false
		request.Emit = func(next watch.Event, err error) bool {
			switch {
			case ended:
			case err == nil && next.Kind == watch.Stop && next.Path == nil:
				event, err := eventOf[S](&next)
				ended = true
				yield(event, cmp.Or(event.Result.err(), err))
				return true // the run has stopped, so there is nothing to cancel
			default:
				ended = !pass(yield, &next, public(err))
			}
			return !ended
		}
		_, err = e.ops.Stream(ctx, request)
		if !ended {
			yield(Event[S]{}, public(cmp.Or(err, ctx.Err())))
		}
	}
}

func (e *Engine) streamRequest(p *program, thread string, input any, options []CallOption) (ops.StreamRequest, error) {
	var request ops.StreamRequest
	s, err := e.begin(p, streamMethod, options)
	if err != nil {
		return request, err
	}
	values, err := p.values("the input", input)
	switch {
	case err != nil:
	case s.answers == nil:
		request.Run = new(s.runRequest(p, thread, values))
	case values == nil && s.context == nil:
		request.Resume = new(s.resumeRequest(p, thread))
	default:
		err = refusal.WrongCall("an Answer resumes a run, and an input or a RunContext starts one; give only one")
	}
	request.Subgraphs = s.watch.Subgraphs
	return request, err
}
