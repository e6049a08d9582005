package audit

import (
	"context"

	"github.com/foldgraph/foldgraph/internal/views"
)

const ProgressEvents = progressEvents

var DrivesTerminal = drivesTerminal

// VerifyWithin verifies a whole store, and holds folds of at most so many bytes.
func VerifyWithin(ctx context.Context, source views.Source, bytes int) (*Report, error) {
	v := newVerifier(source, VerifyRequest{})
	return v.report, v.sweep(ctx, bytes)
}
