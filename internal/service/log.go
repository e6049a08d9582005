package service

import (
	"context"
	"time"

	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/internal/history"
	"github.com/foldgraph/foldgraph/streams"
)

// Log is what the service needs of a store. A [*streams.Store] is one, and the simulation has another.
type Log interface {
	eventLog
	remover
	queues
	messenger
}

// eventLog reads and appends to threads.
type eventLog interface {
	history.Source
	Append(ctx context.Context, key events.Key, writes [][]byte) ([]uint64, error)
	Commit(ctx context.Context, key events.Key, commit streams.Commit) (uint64, error)
	Follow(
		key events.Key, onEvent func(events.Event), onChunk func(ticket string, data []byte),
	) (streams.Subscription, error)
	PutDefinition(ctx context.Context, version string, data []byte) error
	PutSnapshot(ctx context.Context, key events.Key, seq uint64, data []byte) error
	Blob(ctx context.Context, name string) ([]byte, error)
	CopyFamily(ctx context.Context, root events.Key, plan func() ([]streams.ThreadCopy, error)) error
}

// remover removes what deleted threads and unfinished copies leave.
type remover interface {
	Discard(ctx context.Context, key events.Key, staged uint64) error
	Purge(ctx context.Context, key events.Key, below uint64, erase bool) error
	PurgeWrites(ctx context.Context, key events.Key, below uint64) error
}

// queues hand tasks to workers.
type queues interface {
	EnsureQueue(ctx context.Context, queue string) error
	Dispatch(ctx context.Context, key events.Key, tasks []streams.Dispatch) error
	Queued(ctx context.Context, key events.Key) (map[string]bool, error)
	QueuedThreads(ctx context.Context) ([]events.Key, error)
	QueueLength(ctx context.Context, queue string) (waiting int, taken uint64, _ error)
	Withdraw(ctx context.Context, key events.Key, tickets ...string) error
	WithdrawUntaken(ctx context.Context, key events.Key) (taken map[string]bool, _ error)
	WriteSubject(key events.Key) string
	ChunkSubject(key events.Key, ticket string) string
}

// messenger carries what is no part of the log: timers, chunks and pings.
type messenger interface {
	WakeAt(ctx context.Context, key events.Key, at time.Time) error
	Emit(key events.Key, ticket string, chunk []byte)
	ServePings(runner string, answer func(request []byte) []byte) (stop func(), err error)
	Ask(ctx context.Context, runner string, request []byte) ([]byte, error)
}
