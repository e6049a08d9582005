package ops

import (
	"context"
	"errors"

	"github.com/foldgraph/foldgraph/fold"
	"github.com/foldgraph/foldgraph/internal/ledger"
)

// SealRequest names the file of a seal key.
type SealRequest struct {
	Caller
	KeyFile string
}

// OpenSealer returns a sealer of the store. If that has never been sealed, it makes a key that is missing.
func (e *Engine) OpenSealer(ctx context.Context, request SealRequest) (*ledger.Sealer, error) {
	if err := e.admitWrite(ctx, request.Caller, administer); err != nil {
		return nil, err
	}
	return ledger.OpenSealer(ctx, e.store, e.reader, request.KeyFile, e.logger)
}

// Seal appends a leaf for all that is new, and signs a checkpoint.
func (e *Engine) Seal(ctx context.Context, request SealRequest) (*ledger.Seal, error) {
	sealer, err := e.OpenSealer(ctx, request)
	if err != nil {
		return nil, err
	}
	return sealer.Seal(ctx)
}

// StartOriginRequest says that the store has been restored from a backup.
type StartOriginRequest struct {
	SealRequest
	// Known is the last checkpoint from before the restore. By default it is the one beside the key.
	Known *ledger.Checkpoint
}

// StartOrigin seals a restored store under a new origin, whose first leaf names the last known checkpoint.
func (e *Engine) StartOrigin(ctx context.Context, request StartOriginRequest) (*ledger.Seal, error) {
	sealer, err := e.OpenSealer(ctx, request.SealRequest)
	if err != nil {
		return nil, err
	}
	return sealer.StartOrigin(ctx, request.Known)
}

// Trail returns the decisions that the ledger keeps of a deleted thread. It
// returns nil for a thread that exists, and fails with [ErrNoThread] if there is neither.
func (e *Engine) Trail(ctx context.Context, request ThreadRequest) (*ledger.Trail, error) {
	if err := e.admit(ctx, request.Caller, readThreads, request.Thread); err != nil {
		return nil, err
	}
	_, missing := e.Header(ctx, request)
	if !errors.Is(missing, ErrNoThread) || e.store == nil {
		return nil, missing
	}
	trail, err := ledger.TrailOf(ctx, e.store, request.Thread)
	if err != nil {
		return nil, err
	}
	if trail == nil {
		return nil, missing
	}
	if err := fold.CheckGraph(request.Thread, trail.Graph, request.OfGraph); err != nil {
		return nil, err
	}
	return trail, nil
}

// LastLeaf returns a thread's last signed leaf, or nil. That is the ledger's word: only a key can check it.
func (e *Engine) LastLeaf(ctx context.Context, request ThreadRequest) (*ledger.Leaf, error) {
	if err := e.admitRead(ctx, request); err != nil {
		return nil, err
	}
	proof, err := e.prover.Prove(ctx, request.Thread)
	if proof == "" || err != nil {
		return nil, err
	}
	return ledger.LeafOf(request.Thread, proof)
}
