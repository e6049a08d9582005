package ops

import (
	"context"

	"github.com/foldgraph/foldgraph/internal/index"
)

// Copier returns what keeps a copy of the index's tables in another database.
func (e *Engine) Copier(ctx context.Context, by Caller, db index.Database) (*index.Copier, error) {
	if err := e.admitOnStore(ctx, by, readStore); err != nil {
		return nil, err
	}
	return index.NewCopier(e.store, db), nil
}
