package main

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/spf13/cobra"

	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/graph"
	"github.com/foldgraph/foldgraph/internal/audit"
	"github.com/foldgraph/foldgraph/internal/cli"
	"github.com/foldgraph/foldgraph/internal/views"
)

const trialsAtOnce = 8

func (r *replay) tryCommand() *cobra.Command {
	threads := cli.Recorded{Parallel: trialsAtOnce}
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
			threads.Named = args[1:]
			if err := threads.Check(); err != nil {
				return err
			}
			g, err := r.Graphs().Load(cmd.Context(), args[0])
			if err != nil {
				return err
			}
			return r.read(cmd, needs{}, func(ctx context.Context, log source) error {
				return r.try(ctx, log, g, threads)
			})
		},
	}
	cli.AddWhereFlag(cmd, &threads.Where)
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

func (r *replay) try(ctx context.Context, log source, g *graph.Graph, threads cli.Recorded) (err error) {
	all := trials{Graph: g.Name, Version: g.Version}
	all.Threads, err = r.tryEach(ctx, log, g, threads)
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

// tryEach returns the trials in the order in which the threads were named, or else in that of their IDs.
func (r *replay) tryEach(ctx context.Context, log source, g *graph.Graph, pick cli.Recorded) ([]*audit.Trial, error) {
	var mutex sync.Mutex
	results := []*audit.Trial{}
	err := r.EachRecorded(ctx, log.Engine, g.Name, pick, func(ctx context.Context, thread string) error {
		trial, err := log.Try(ctx, r.Thread(thread), g)
		if err != nil {
			return err
		}
		mutex.Lock()
		defer mutex.Unlock()
		results = append(results, trial)
		return nil
	})
	slices.SortFunc(results, func(a, b *audit.Trial) int { return strings.Compare(a.Thread, b.Thread) })
	if len(pick.Named) > 0 {
		slices.SortFunc(results, func(a, b *audit.Trial) int {
			return slices.Index(pick.Named, a.Thread) - slices.Index(pick.Named, b.Thread)
		})
	}
	return results, err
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
