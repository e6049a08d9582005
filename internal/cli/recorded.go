package cli

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/spf13/cobra"
	"golang.org/x/sync/errgroup"

	"github.com/foldgraph/foldgraph/internal/leaf/refusal"
	"github.com/foldgraph/foldgraph/internal/ops"
	"github.com/foldgraph/foldgraph/internal/views"
)

// condition is the value of --where. It refuses an empty one, as from an unset variable.
type condition string

func (c *condition) String() string { return string(*c) }
func (c *condition) Type() string   { return "SQL" }

func (c *condition) Set(text string) error {
	if strings.TrimSpace(text) == "" {
		return errors.New(`it is empty; give a condition, such as "status = 'failed'"`)
	}
	*c = condition(text)
	return nil
}

// AddWhereFlag gives a command that reads threads the flag --where.
func AddWhereFlag(cmd *cobra.Command, where *string) {
	cmd.Flags().Var((*condition)(where), "where", "only the threads that meet this condition on the table threads")
}

// Recorded picks the threads to test an edited graph on: those named, or else all of its own that meet the condition.
type Recorded struct {
	Named    []string
	Where    string
	Parallel int
}

// Check refuses both ways at once.
func (r Recorded) Check() error {
	if r.Where != "" && len(r.Named) > 0 {
		return refusal.WrongCall("give THREAD or --where, not both")
	}
	return nil
}

// EachRecorded calls visit concurrently, and shows the progress. It passes over a listed thread that has
// since been deleted, or has ceased to match.
func (a *App) EachRecorded(
	ctx context.Context, engine *ops.Engine, graph string, pick Recorded, visit func(context.Context, string) error,
) error {
	threads, err := a.listRecorded(ctx, engine, graph, pick)
	if err != nil {
		return err
	}
	var done atomic.Int64
	defer a.Progress(func() string { return fmt.Sprintf("%d of %s", done.Load(), Plural(len(threads), "thread")) })()
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(pick.Parallel)
	for _, thread := range threads {
		group.Go(func() error {
			defer done.Add(1)
			if pick.Where != "" {
				matches, err := engine.Matches(ctx, ops.MatchRequest{Caller: a.Caller(), Thread: thread, Where: pick.Where})
				if !matches {
					return err
				}
			}
			err := visit(ctx, thread)
			if ops.Code(err) == ops.UnknownThread && len(pick.Named) == 0 {
				return nil
			}
			return err
		})
	}
	return group.Wait()
}

// listRecorded includes the threads in which the graph ran as a subgraph.
func (a *App) listRecorded(ctx context.Context, engine *ops.Engine, graph string, pick Recorded) ([]string, error) {
	threads := slices.Clone(pick.Named)
	if len(threads) == 0 {
		request := ops.ThreadsRequest{Caller: a.Caller(), Filter: views.Filter{Graph: graph}, Where: pick.Where}
		for summary, err := range engine.Threads(ctx, request) {
			if err != nil {
				return nil, err
			}
			threads = append(threads, summary.Thread)
		}
	}
	slices.Sort(threads)
	return slices.Compact(threads), nil
}
