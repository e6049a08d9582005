// Package index says what the tables over all threads hold, and turns the effects of
// records into their rows. It has no SQL driver: the stores of the rows are packages of
// their own, so that a program which only runs graphs links none.
package index

import (
	"context"
	"errors"

	"go.uber.org/zap"

	"github.com/foldgraph/foldgraph/internal/views"
)

// Index answers queries, in SQLite's dialect, about the [Tables] of one log. Each first
// catches up, so it sees every call that had returned. It is safe for concurrent use.
type Index interface {
	// Select runs a query that is ours. Whatever a user gave goes in args.
	Select(ctx context.Context, query string, args ...any) (*Result, error)
	// Query runs a user's statement, which may only read, within limits of time and memory.
	Query(ctx context.Context, statement string) (*Result, error)
	// Where returns, in order, the IDs of the threads that meet a user's condition on the
	// table threads. If some are named, it looks only at those.
	Where(ctx context.Context, condition string, among ...string) ([]string, error)

	// Keep makes this process write the index's file, and keeps that current until ctx ends.
	// It logs its failures and tries again.
	Keep(ctx context.Context)
	// Erase removes from the file every byte of the threads that have been deleted.
	Erase(ctx context.Context) error
	Close() error
}

// Opener makes the index of a store or of an export. It reads and writes nothing yet.
type Opener func(source views.Source, logger *zap.Logger) Index

// Result is the whole answer to a query. A value is nil, an int64, a float64, a string or bytes.
type Result struct {
	Columns []string
	Rows    [][]any
}

// ErrNone means that a process has no index, as a Go program that has not asked for one.
var ErrNone = errors.New("this process has no index")
