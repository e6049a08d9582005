package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"

	"github.com/spf13/cobra"
	"golang.org/x/sync/errgroup"

	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/internal/audit"
	"github.com/foldgraph/foldgraph/internal/cli"
	"github.com/foldgraph/foldgraph/internal/leaf/refusal"
	"github.com/foldgraph/foldgraph/internal/mesh"
	"github.com/foldgraph/foldgraph/internal/service"
	"github.com/foldgraph/foldgraph/streams"
)

const defaultParallel = 16

// listThreads returns the threads that match, by ID. It leaves out subgraphs,
// which go with their owners, and warns of threads that it cannot read.
func listThreads(ctx context.Context, app *cli.App, store *streams.Store, filter audit.Filter) (found []audit.Summary, _ error) {
	filter.TopLevel = true
	for thread, err := range audit.New(store).Threads(ctx, filter) {
		switch {
		case errors.Is(err, streams.ErrDamaged):
			app.Warnf("a thread is left out, which replay verify will name: %v", err)
		case err != nil:
			return nil, err
		default:
			found = append(found, thread)
		}
	}
	slices.SortFunc(found, func(a, b audit.Summary) int { return cmp.Compare(a.Thread, b.Thread) })
	return found, nil
}

// forEachThread works on several threads at a time, and prints the results that
// are not nil as one array. An error is reported, and stops none of the others.
func forEachThread[R any](ctx context.Context, app *cli.App, threads []audit.Summary, parallel int, work func(audit.Summary) (*R, error)) error {
	results, failure := workOnEach(ctx, app, threads, parallel, work)
	return cmp.Or(app.Print(results), failure)
}

// workOnEach is forEachThread without the printing.
func workOnEach[R any](ctx context.Context, app *cli.App, threads []audit.Summary, parallel int, work func(audit.Summary) (*R, error)) ([]*R, error) {
	var done, failed atomic.Int64
	stopProgress := app.Progress(func() string { return fmt.Sprintf("%d of %s", done.Load(), cli.Plural(len(threads), "thread")) })
	results := make([]*R, len(threads))
	var group errgroup.Group
	group.SetLimit(parallel)
	for i := 0; i < len(threads) && ctx.Err() == nil; i++ {
		group.Go(func() (err error) {
			defer done.Add(1)
			if results[i], err = work(threads[i]); err != nil && ctx.Err() == nil {
				failed.Add(1)
				app.Notef("%s: %v", cli.Safe(threads[i].Thread), err)
			}
			return nil
		})
	}
	_ = group.Wait() // no function returns an error
	stopProgress()
	results = slices.DeleteFunc(results, func(r *R) bool { return r == nil })
	if ctx.Err() == nil && failed.Load() > 0 {
		return results, fmt.Errorf("%d of %s failed", failed.Load(), cli.Plural(len(threads), "thread"))
	}
	return results, ctx.Err()
}

// bulkResume is resume --status.
type bulkResume struct {
	status, graph string
	parallel      int
}

func (b *bulkResume) addFlags(cmd *cobra.Command) {
	cli.ChoiceVar(cmd, cmd.Flags(), &b.status, "status", "", "resume every thread that has this status",
		string(events.Failed), string(events.Cancelled), string(events.Interrupted), string(events.Running))
	cmd.Flags().StringVar(&b.graph, "graph", "", "with --status: only the threads of the graph with this `NAME`")
	cmd.Flags().IntVar(&b.parallel, "parallel", defaultParallel, "with --status: resume `N` threads at a time")
}

func (b *bulkResume) run(ctx context.Context, app *cli.App, request service.ResumeRequest) error {
	if b.parallel < 1 {
		return refusal.WrongCall("--parallel must be at least 1, not %d", b.parallel)
	}
	stack, err := app.OpenStack(ctx, streams.MustExist)
	if err != nil {
		return err
	}
	defer app.Close(stack)
	threads, err := listThreads(ctx, app, stack.Store, audit.Filter{Status: events.Status(b.status), Graph: b.graph})
	if err != nil {
		return err
	}
	if request.Wait == service.Detach && len(threads) > 0 && !mesh.Running(ctx, stack.Store) {
		app.Warnf("no fold service is up, so the runs wait. Start one:\n  %s", app.CommandLine("engine", "serve"))
	}
	request.InBulk = events.Status(b.status)
	var drove, followed atomic.Bool
	err = forEachThread(ctx, app, threads, b.parallel, func(thread audit.Summary) (_ *events.Result, err error) {
		request := request
		request.Wait, err = waitFor(ctx, stack, request.Wait, thread.Graph)
		if err != nil {
			return nil, err
		}
		drove.CompareAndSwap(false, request.Wait == service.AttendOrCancel)
		followed.CompareAndSwap(false, request.Wait == service.Follow)
		result, err := resumeOneOfMany(ctx, stack, request, thread.Thread)
		if errors.Is(err, service.ErrEdited) {
			app.Notef("Skipped: %s, so its side effects could happen again. To run it:\n  %s",
				cli.Safe(err.Error()), app.ThreadCommand("engine", "resume", thread.Thread))
			return nil, nil
		}
		return result, err
	})
	if ctx.Err() != nil && followed.Load() {
		app.Notef("The runs that were left to the fold service go on.")
	}
	if ctx.Err() != nil && drove.Load() {
		app.Notef("The runs that were under way here are cancelled. To go on with those:\n  %s", app.CommandLine("engine", "resume", "--status", "cancelled"))
	}
	return err
}

// resumeOneOfMany returns nil for a thread that someone has cancelled or resumed while it waited in the list.
func resumeOneOfMany(ctx context.Context, stack *service.Stack, request service.ResumeRequest, thread string) (*events.Result, error) {
	if request.InBulk == events.Running {
		header, err := stack.Reader().Header(ctx, thread)
		if err != nil || stack.Driven(ctx, events.KeyOf(thread), header.Runner, false) {
			return nil, err
		}
	}
	request.Thread = thread
	outcome, err := stack.Resume(ctx, request)
	switch {
	case errors.Is(err, service.ErrMovedOn):
		return nil, nil
	case outcome == nil:
		return nil, err
	case outcome.Status == events.Failed && outcome.Error != nil:
		err = outcome.Error
	case outcome.Status == events.Cancelled:
		err = errors.New("the run was cancelled")
	}
	return outcome.Result, err
}
