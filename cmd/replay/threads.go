package main

import (
	"cmp"
	"context"
	"fmt"
	"iter"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/internal/cli"
	"github.com/foldgraph/foldgraph/internal/ops"
	"github.com/foldgraph/foldgraph/internal/views"
)

// sortedThreads is how many threads are held back to be sorted. More are streamed.
const sortedThreads = 1000

func (r *replay) threadsCommand() *cobra.Command {
	var request ops.ThreadsRequest
	filter := &request.Filter
	cmd := &cobra.Command{
		Use:   "threads [--status S] [--graph G] [--idle AGE] [--where SQL]",
		Short: "List threads, with their status and what they wait for",
		Long: `Lists threads from their last records alone. Up to 1,000 are sorted by ID; a
longer list is printed as it is read. Deleted threads show only with
--status deleted. --where is a condition on the table threads, which replay sql
describes.

Keep the output of --json somewhere safe, and verify --against can show later
that no history was truncated or rewritten.`,
		Example: `  replay threads
  replay threads --status interrupted --idle 2d
  replay threads --where "status = 'interrupted' AND state->>'amount' > 50000"
  replay threads --json > heads.json`,
		Args:              cli.Args(),
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(cmd *cobra.Command, _ []string) error {
			return r.read(cmd, needs{mayLackStore: true}, func(ctx context.Context, log source) error {
				request.Caller = r.Caller()
				return r.listThreads(ctx, log, request)
			})
		},
	}
	var statuses []string
	for _, status := range views.Statuses {
		statuses = append(statuses, string(status))
	}
	cli.ChoiceVar(cmd, cmd.Flags(), (*string)(&filter.Status), "status", "",
		"only threads with this status", statuses...)
	cmd.Flags().StringVar(&filter.Graph, "graph", "", "only threads of the graph `NAME`")
	cli.DurationVar(cmd.Flags(), &filter.Idle, "idle", 0,
		"only threads whose last record has at least this `AGE`, such as 90s or 2d")
	cli.AddWhereFlag(cmd, &request.Where)
	return r.reading(cmd)
}

func (r *replay) listThreads(ctx context.Context, log source, request ops.ThreadsRequest) error {
	var columns table
	damaged := 0
	threads := func(yield func(views.Summary, error) bool) {
		for summary, err := range log.Threads(ctx, request) {
			if ops.Code(err) == ops.Damaged {
				r.Warnf("%v", err)
				damaged++
			} else if !yield(summary, err) {
				return
			}
		}
	}
	err := r.write(func(p *page) error {
		if r.json {
			return array(p, sortFirst(threads, func(views.Summary) {}))
		}
		header, listed := []string{"THREAD", "GRAPH", "STATUS", "STEP", "HEAD", "LAST ACTIVITY", "WAITING FOR"}, false
		columns.fit(header)
		for summary, err := range sortFirst(threads, func(s views.Summary) { columns.fit(threadRow(s)) }) {
			err = cmp.Or(err, p.err)
			if err != nil {
				return err
			}
			if !listed {
				columns.print(p, header)
			}
			columns.print(p, threadRow(summary))
			listed = true
		}
		if !listed {
			r.Notef("No threads.")
		}
		return nil
	})
	if err == nil && damaged > 0 {
		return fmt.Errorf("%s could not be listed; replay verify says more", cli.Plural(damaged, "thread"))
	}
	return err
}

// sortFirst sorts the first threads, and shows them to foresee before it yields any.
func sortFirst(threads iter.Seq2[views.Summary, error], foresee func(views.Summary)) iter.Seq2[views.Summary, error] {
	return func(yield func(views.Summary, error) bool) {
		var held []views.Summary
		release := func() bool {
			slices.SortFunc(held, func(a, b views.Summary) int { return cmp.Compare(a.Thread, b.Thread) })
			return !slices.ContainsFunc(held, func(s views.Summary) bool { return !yield(s, nil) })
		}
		holding, began := true, time.Now()
		for summary, err := range threads {
			if err != nil || !holding {
				if !yield(summary, err) || err != nil {
					return
				}
				continue
			}
			foresee(summary)
			held = append(held, summary)
			// A filter may find few among very many, and those should not wait for the end.
			holding = len(held) <= sortedThreads && time.Since(began) < 2*time.Second
			if !holding && !release() {
				return
			}
		}
		if holding {
			release()
		}
	}
}

func threadRow(s views.Summary) []string {
	notes := some(s.Waiting, describeWait)
	if s.Queued > 0 {
		notes = append(notes, cli.Plural(s.Queued, "queued run"))
	}
	if s.Owner != "" {
		notes = append(notes, "(subgraph of "+s.Owner+")")
	}
	if s.Status == events.Deleted {
		notes = append(notes, "(deleted"+byWhom(s.Actor, "")+")")
	}
	return []string{
		s.Thread, s.Graph, string(s.Status), strconv.Itoa(s.Step), short(s.Head),
		stamp(s.LastActivity), strings.Join(notes, "; "),
	}
}
