package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"syscall"

	"github.com/foldgraph/foldgraph/graph"
	"github.com/foldgraph/foldgraph/internal/leaf/refusal"
	"github.com/foldgraph/foldgraph/internal/ops"
)

const (
	exitFailed    = 1
	exitWrongCall = 2
)

var (
	// ErrReported is exit status 1 for a command that has already said why.
	ErrReported = errors.New("the failure has been reported")
	// ErrStopped matches the cause of a context that a signal has ended.
	ErrStopped = errors.New("stopped")
)

var hints = refusal.Hints{
	refusal.Enqueue:    "wait for it, cancel it, or use --if-busy enqueue",
	refusal.RenameNode: "name its successor with --rename OLD=NEW",
	refusal.RenameJoin: "keep the join, name its nodes' successors with --rename OLD=NEW, or rewind to before it",

	refusal.Override:      "give --override and --reason TEXT",
	refusal.NoUndo:        "to leave it as it is, add --no-undo",
	refusal.Sign:          "add --sign KEY",
	refusal.RestoreErased: "to bring it back all the same, add --restore-erased",
	refusal.GiveSealKey:   "give its public seal key too, with --key",
	refusal.ListThreads:   "give the output of replay threads --json",
}

// Status is the exit status for an error: 2 for a wrong call, graph or input, else 1.
func Status(err error) int {
	_, badGraph := errors.AsType[graph.Faults](err)
	switch code := ops.Code(err); {
	case err == nil:
		return 0
	case badGraph, code == ops.WrongCall, code == ops.UnknownGraph:
		return exitWrongCall
	}
	return exitFailed
}

// WithHint adds to a refusal the flag that would help, if there is one.
func WithHint(err error) error { return hints.Add(err) }

func (a *App) report(ctx context.Context, err error) {
	faults, badGraph := errors.AsType[graph.Faults](err)
	switch {
	case errors.Is(err, ErrReported):
	case badGraph && err.Error() == faults.Error(): // editors look for file:line:column at the start
		a.Notef("%v", err)
	case errors.Is(err, context.Canceled) && ctx.Err() != nil:
		a.Notef("%s: %v", a.Root.Name(), context.Cause(ctx))
	case ops.Code(err) == ops.NoStore:
		a.Notef("%s: %v; name the store with --data DIR or --nats URL", a.Root.Name(), err)
	default:
		a.Notef("%s: %v", a.Root.Name(), hints.Add(err))
	}
}

func (a *App) untilSignal() context.Context {
	ctx, stop := context.WithCancelCause(context.Background())
	signals := make(chan os.Signal, 2)
	signal.Notify(signals, os.Interrupt, syscall.SIGTERM)
	go func() {
		name := "SIGTERM"
		if <-signals == os.Interrupt {
			name = "Ctrl-C"
		}
		stop(fmt.Errorf("%w by %s", ErrStopped, name))
		<-signals
		os.Exit(exitFailed)
	}()
	return ctx
}
