package ops

import (
	"context"
	"io"

	"go.uber.org/zap"

	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/graph"
	"github.com/foldgraph/foldgraph/internal/audit"
	"github.com/foldgraph/foldgraph/internal/leaf/refusal"
	"github.com/foldgraph/foldgraph/internal/ledger"
	"github.com/foldgraph/foldgraph/internal/views"
)

// OnFile returns an engine that reads the threads of an export. It refuses to
// write, and what only a store has: deployments, memory, users and live events.
func OnFile(file *audit.File) *Engine {
	log := views.New(file)
	return &Engine{reader: log.Reader(), views: log, prover: file, logger: zap.NewNop()}
}

// admitOnStore is [Engine.admit] for an operation that an export cannot serve.
func (e *Engine) admitOnStore(ctx context.Context, by Caller, wanted action) error {
	if e.store == nil {
		return refusal.Refused("this needs a store; an export holds only threads and their definitions")
	}
	return e.admit(ctx, by, wanted)
}

// VerifyRequest says what to verify.
type VerifyRequest struct {
	Caller
	audit.VerifyRequest
}

// Verify refolds threads from their first events, and checks every record.
// Damage is in the report; an error means that it could not check.
func (e *Engine) Verify(ctx context.Context, request VerifyRequest) (*audit.Report, error) {
	if err := e.admitOneOrAll(ctx, request.Caller, request.Thread); err != nil {
		return nil, err
	}
	return audit.Verify(ctx, e.views.Source(), request.VerifyRequest)
}

// Try folds a thread's recorded writes under another definition, up to the first difference.
func (e *Engine) Try(ctx context.Context, request ThreadRequest, g *graph.Graph) (*audit.Trial, error) {
	if err := e.admitRead(ctx, request); err != nil {
		return nil, err
	}
	return audit.Try(ctx, e.views.Reader(), g, request.Thread)
}

// Export writes a thread with its subgraphs and definitions, and returns the thread's head.
// It also exports a thread that is damaged.
func (e *Engine) Export(ctx context.Context, request ThreadRequest, w io.Writer) (events.Digest, error) {
	if err := e.admitRead(ctx, request); err != nil {
		return "", err
	}
	return audit.Export(ctx, e.views, e.prover, w, request.Thread)
}

// SelectionRequest picks many threads.
type SelectionRequest struct {
	Caller
	Selection views.Selection
}

// ExportSelection writes the threads of a selection as one file. All their proofs are for one checkpoint.
func (e *Engine) ExportSelection(ctx context.Context, request SelectionRequest, w io.Writer) (*audit.Exported, error) {
	if err := e.admit(ctx, request.Caller, readStore); err != nil {
		return nil, err
	}
	if err := e.bind(&request.Selection); err != nil {
		return nil, err
	}
	prover := e.prover
	if e.store != nil {
		prover = ledger.NewFixedProver(e.store)
	}
	return audit.ExportSelection(ctx, e.views, prover, w, request.Selection)
}

// EvidenceRequest names a thread or a selection, and what to verify it against.
type EvidenceRequest struct {
	Caller
	audit.EvidenceRequest
}

// Evidence verifies threads, and gives each to tell: what happened in it, or else why it does not verify.
func (e *Engine) Evidence(
	ctx context.Context, request EvidenceRequest, tell func(*audit.Case) error,
) (*audit.Report, error) {
	if err := e.admitOneOrAll(ctx, request.Caller, request.Thread); err != nil {
		return nil, err
	}
	if err := e.bind(&request.Selection); err != nil {
		return nil, err
	}
	return audit.Evidence(ctx, e.views, request.EvidenceRequest, tell)
}
