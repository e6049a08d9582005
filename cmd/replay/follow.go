package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/foldgraph/foldgraph/internal/cli"
	"github.com/foldgraph/foldgraph/internal/feed"
	"github.com/foldgraph/foldgraph/internal/ops"
)

func (r *replay) followCommand() *cobra.Command {
	var query feed.Query
	cmd := &cobra.Command{
		Use:   "follow [--graph G] [--after CURSOR]",
		Short: "Print every thread's changes, from the start or from a cursor",
		Long: `Prints each checkpoint with the fields that it changed, each stop and each deletion,
in order for a thread, and waits for more until Ctrl-C.

With --json each is a line that has a cursor. To keep a copy of a thread's state, set the
fields in "values", drop those in "removed", and forget the thread at a deletion. Store the
last cursor with the copy, and give it to --after to go on with nothing missed or repeated.`,
		Example: `  replay follow --json --graph loan
  replay follow --json --once --after "$(tail -n 1 changes.jsonl | jq -r .cursor)"`,
		Args: cli.Args(),
		RunE: func(cmd *cobra.Command, _ []string) error {
			if err := query.After.Check(); err != nil {
				return fmt.Errorf("--after: %w", err)
			}
			err := r.awaitStore(cmd, !query.Once, func() error {
				return r.read(cmd, needs{}, func(ctx context.Context, log source) error {
					return r.printChanges(ctx, log, query)
				})
			})
			if !query.Once && errors.Is(context.Cause(cmd.Context()), cli.ErrStopped) {
				return nil // Ctrl-C is how a follower ends
			}
			return err
		},
	}
	cmd.Flags().StringVar(&query.Graph, "graph", "", "only the threads of the graph `G`")
	cmd.Flags().StringVar((*string)(&query.After), "after", "", "begin after the change that has this `CURSOR`")
	cmd.Flags().BoolVar(&query.Once, "once", false, "end at the present end of the log")
	return cmd
}

func (r *replay) printChanges(ctx context.Context, log source, query feed.Query) error {
	return r.write(func(p *page) error {
		for change, err := range log.Follow(ctx, ops.FollowRequest{Caller: r.Caller(), Query: query}) {
			if err != nil {
				return err
			}
			if r.json {
				p.json("", change, "\n")
			} else {
				p.line("%s  %s  %s", stamp(change.Time), change.Thread, describeFollowed(change))
			}
			p.flush()
			if p.err != nil {
				break
			}
		}
		return nil
	})
}

func describeFollowed(c *feed.Change) string {
	switch {
	case c.Type == feed.Checkpoint && len(c.Removed) > 0:
		removed := strings.Join(c.Removed, ", ")
		return fmt.Sprintf("step %d: %s; removes %s", c.Step, preview(c.Values, briefBytes), removed)
	case c.Type == feed.Checkpoint:
		return fmt.Sprintf("step %d: %s", c.Step, preview(c.Values, briefBytes))
	case c.Error != nil:
		return fmt.Sprintf("%s: %s", c.Status, describeError(c.Error, briefBytes))
	}
	return cmp.Or(c.Cause, string(c.Status))
}
