package ops

import (
	"context"

	"github.com/foldgraph/foldgraph/internal/audit"
	"github.com/foldgraph/foldgraph/internal/index"
)

// Rows is the answer to a query.
type Rows = index.Result

// UseIndex sets Index, for a package that reaches c only through the Go API's options.
func (c *Config) UseIndex(open index.Opener) { c.Index = open }

// OnIndexedFile is [OnFile] with an index of the export. Close the engine.
func OnIndexedFile(file *audit.File, open index.Opener) *Engine {
	e := OnFile(file)
	e.index = open(file, e.logger)
	return e
}

// SQLRequest is a user's statement, in SQLite's dialect.
type SQLRequest struct {
	Caller
	Statement string
}

// SQL answers a query over all threads.
func (e *Engine) SQL(ctx context.Context, request SQLRequest) (*Rows, error) {
	if err := e.admit(ctx, request.Caller, readStore); err != nil {
		return nil, err
	}
	if e.index == nil {
		return nil, index.ErrNone
	}
	return e.index.Query(ctx, request.Statement)
}

// eraseFromIndex leaves no byte of a deleted thread in the index. A process without SQLite can only remove the file.
func (e *Engine) eraseFromIndex(ctx context.Context) error {
	if e.index != nil {
		return e.index.Erase(ctx)
	}
	if file := index.DefaultFile(e.store); file != "" {
		return index.Remove(file)
	}
	return nil
}
