package ops

import (
	"context"

	"go.uber.org/zap"

	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/internal/watch"
)

// WatchRequest follows a thread live.
type WatchRequest struct {
	Caller
	Thread string
	// Options need no Recent. With a Since, they get the chunks that [Engine.KeepChunks] has kept.
	Options watch.Options
}

// KeepChunks makes this process remember the latest chunks of every thread, for watchers who come in mid-task.
func (e *Engine) KeepChunks() {
	e.keepChunks.Do(func() {
		recent, err := e.store.KeepChunks()
		if err != nil {
			e.logger.Warn("those who join a stream will miss its earlier chunks", zap.Error(err))
		}
		e.recentChunks.Store(recent)
	})
}

// Watch starts to follow a thread, which need not exist yet. Nothing that happens
// after it returns is missed. The context bounds only the opening.
func (e *Engine) Watch(ctx context.Context, request WatchRequest) (*watch.Watcher, error) {
	if err := e.admitOnStore(ctx, request.Caller, readThreads); err != nil {
		return nil, err
	}
	if err := e.checkThreadOrNew(ctx, request.Caller, request.Thread); err != nil {
		return nil, err
	}
	if by := request.Caller; !seesAll(by) { // another may make the thread, or make it again, while it is watched
		request.Options.Admit = func(ctx context.Context, last *events.Header) error {
			return e.checkSeen(ctx, by, request.Thread, new(accessOf(last)))
		}
	}
	if !request.Options.Since.IsZero() {
		request.Options.Recent = e.recentChunks.Load()
	}
	return watch.Open(ctx, e.store, e.reader, request.Thread, request.Options)
}
