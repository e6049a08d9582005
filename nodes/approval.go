package nodes

import (
	"context"

	"github.com/foldgraph/foldgraph/events"
)

// runApproval runs twice: to ask, and with the reply once the fold has counted the answers.
func (*Runner) runApproval(ctx context.Context, a *Attempt) (*events.Write, error) {
	env := a.env()
	env.Value = a.Signal
	return a.Node.RunApproval(ctx, env)
}
