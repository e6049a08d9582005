package main

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"golang.org/x/sync/errgroup"

	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/graph"
	"github.com/foldgraph/foldgraph/internal/audit"
	"github.com/foldgraph/foldgraph/internal/cli"
	"github.com/foldgraph/foldgraph/internal/leaf/refusal"
	"github.com/foldgraph/foldgraph/internal/ops"
	"github.com/foldgraph/foldgraph/internal/views"
)

const trialsAtOnce = 8

func (r *replay) tryCommand() *cobra.Command {
	var where string
	cmd := &cobra.Command{
		Use:   "try GRAPH [THREAD... | --where SQL]",
		Short: "Test an edited graph against recorded threads, and run no node",
		Long: `Folds each thread's recorded writes under GRAPH, and shows the first step at which
its state or routing would differ. It exits with 1 if any would. By default it takes
all threads of that graph's name. Their subgraphs are tried too. It writes nothing.

It tests reducers, defaults, types, edges, routers, joins and what a node may
write. Since no node runs, it cannot test a node's own script or call, and it
names each node that is new or has changed in that way.`,
		Example: `  replay try report.yaml
  replay try report.yaml t1 t2
  replay try report.yaml --where "status = 'interrupted'"
  replay try report.yaml --file t1.jsonl --json`,
		Args: cli.Args("GRAPH", "[THREAD...]"),
		ValidArgsFunction: func(
			cmd *cobra.Command, args []string, typed string,
		) ([]cobra.Completion, cobra.ShellCompDirective) {
			if len(args) == 0 {
				return cli.CompleteGraphs(cmd, args, typed)
			}
			return r.CompleteThreads(cmd, args, typed)
		},
		RunE: func(cmd *cobra.Command, args []string) error {
			if where != "" && len(args) > 1 {
				return refusal.WrongCall("give THREAD or --where, not both")
			}
			g, err := r.Graphs().Load(cmd.Context(), args[0])
			if err != nil {
				return err
			}
			return r.read(cmd, needs{}, func(ctx context.Context, log source) error {
				return r.try(ctx, log, g, args[1:], where)
			})
		},
	}
	addWhereFlag(cmd, &where)
	return r.reading(cmd)
}

// trials is what try prints with --json.
type trials struct {
	Graph   string         `json:"graph"`
	Version string         `json:"version"`
	Same    int            `json:"same"`
	Differ  int            `json:"differ"`
	Threads []*audit.Trial `json:"threads"`
	// Untested are the nodes that any of the threads could not test.
	Untested []string `json:"untested,omitempty"`
}

func (r *replay) try(ctx context.Context, log source, g *graph.Graph, threads []string, where string) (err error) {
	all := trials{Graph: g.Name, Version: g.Version}
	all.Threads, err = r.tryEach(ctx, log, g, threads, where)
	if err != nil {
		return err
	}
	for _, trial := range all.Threads {
		if trial.Same {
			all.Same++
		} else {
			all.Differ++
		}
		all.Untested = append(all.Untested, trial.Untested...)
	}
	slices.Sort(all.Untested)
	all.Untested = slices.Compact(all.Untested)
	if r.json {
		err = r.Print(all)
	} else {
		err = r.write(all.print)
	}
	if err == nil && all.Differ > 0 {
		return cli.ErrReported
	}
	return err
}

// tryEach tries the threads, or if none is named, those of the graph that meet the condition.
func (r *replay) tryEach(
	ctx context.Context, log source, g *graph.Graph, threads []string, where string,
) (_ []*audit.Trial, err error) {
	named := len(threads) > 0
	if !named {
		threads, err = r.threadsOf(ctx, log, g.Name, where)
		if err != nil {
			return nil, err
		}
	}
	advance, stop := r.progress(func(n int) string { return fmt.Sprintf("trying: %d of %d threads", n, len(threads)) })
	defer stop()
	results := make([]*audit.Trial, len(threads))
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(trialsAtOnce)
	for at, thread := range threads {
		advance(at)
		group.Go(func() (err error) {
			if where != "" {
				matches, err := log.Matches(ctx, ops.MatchRequest{Caller: r.Caller(), Thread: thread, Where: where})
				if !matches {
					return err
				}
			}
			results[at], err = log.Try(ctx, r.Thread(thread), g)
			if ops.Code(err) == ops.UnknownThread && !named {
				return nil // it was deleted meanwhile
			}
			return err
		})
	}
	err = group.Wait()
	return slices.DeleteFunc(results, func(trial *audit.Trial) bool { return trial == nil }), err
}

// threadsOf returns the IDs of a graph's threads, sorted, with those in which it ran as a subgraph.
func (r *replay) threadsOf(ctx context.Context, log source, graphName, where string) (threads []string, _ error) {
	request := ops.ThreadsRequest{Caller: r.Caller(), Filter: views.Filter{Graph: graphName}, Where: where}
	for summary, err := range log.Threads(ctx, request) {
		if err != nil {
			return nil, err
		}
		threads = append(threads, summary.Thread)
	}
	slices.Sort(threads)
	return threads, nil
}

func (all trials) print(p *page) error {
	steps := 0
	for _, trial := range all.Threads {
		if trial.Same {
			steps += trial.Steps
		} else {
			printDifference(p, trial.Thread, trial.Difference)
		}
	}
	switch {
	case len(all.Threads) == 0:
		p.line("No thread of the graph %s is recorded, so nothing was tried. "+
			"Name threads to try those of another graph.", all.Graph)
	case all.Differ == 0 && len(all.Untested) > 0:
		p.line("The recorded writes give the same states and routes in %s (%s).",
			cli.Plural(all.Same, "thread"), cli.Plural(steps, "step"))
	case all.Differ == 0:
		p.line("No difference in %s (%s).", cli.Plural(all.Same, "thread"), cli.Plural(steps, "step"))
	default:
		p.line("%d of %s would differ, and %d would not.", all.Differ, cli.Plural(len(all.Threads), "thread"), all.Same)
	}
	if len(all.Untested) > 0 {
		p.line("New or changed, and not tested, since no node runs: %s", strings.Join(all.Untested, ", "))
	}
	return nil
}

func printDifference(p *page, thread string, d *audit.Difference) {
	where := fmt.Sprintf("step %d (%s)", d.Step, describeStep(d.Decision, d.Ran))
	if d.Subgraph != "" {
		where += " of its subgraph " + d.Subgraph
	}
	p.line("%s would differ at %s:", thread, where)
	if d.Error != nil {
		p.line("  it would fail with %s", describeError(d.Error, 10*longBytes))
	}
	for _, f := range d.Fields {
		recorded, tried := previewOptional(f.Recorded, briefBytes), previewOptional(f.Tried, briefBytes)
		printPair(p, f.Field, recorded, tried)
		if max(events.JSONSize(f.Recorded.Value), events.JSONSize(f.Tried.Value)) > briefBytes/2 { // too long to compare by eye
			describe := func(c views.Change) string { return describeChange(c, longBytes) }
			for _, change := range some(f.Changes, describe) {
				p.line("    that is   %s", change)
			}
		}
	}
	if d.Routing != nil {
		printRouting(p, d.Routing)
	}
	p.line("")
}

func printPair(p *page, what, recorded, tried string) {
	p.line("  %s", what)
	p.line("    recorded  %s", recorded)
	p.line("    tried     %s", tried)
}

// printRouting shows the nodes, or where those are alike, the first task that is not.
func printRouting(p *page, routing *audit.TriedRouting) {
	recorded, tried := routing.Recorded, routing.Tried
	if describeTargets(recorded) != describeTargets(tried) || len(recorded) != len(tried) {
		printPair(p, "the next tasks", describeTargets(recorded), describeTargets(tried))
		return
	}
	for at := range recorded {
		if !sameTarget(recorded[at], tried[at]) {
			what := fmt.Sprintf("next task %d of %d", at+1, len(recorded))
			printPair(p, what, describeTarget(recorded[at]), describeTarget(tried[at]))
			return
		}
	}
}

func sameTarget(a, b events.Target) bool {
	return a.Node == b.Node && a.IsSend() == b.IsSend() && events.Equal(a.Input.Value, b.Input.Value)
}

func describeTarget(t events.Target) string {
	if !t.IsSend() {
		return t.Node
	}
	return fmt.Sprintf("Send(%q, %s)", t.Node, preview(t.Input.Value, longBytes))
}
