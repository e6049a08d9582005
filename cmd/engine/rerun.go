package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/spf13/cobra"

	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/internal/cli"
	"github.com/foldgraph/foldgraph/internal/leaf/refusal"
	"github.com/foldgraph/foldgraph/internal/ops"
	"github.com/foldgraph/foldgraph/streams"
)

const defaultReruns = 4

func rerunCommand(app *cli.App) *cobra.Command {
	var request ops.RerunRequest
	var threads cli.Recorded
	cmd := &cobra.Command{
		Use:   "rerun GRAPH [THREAD... | --where SQL] --node NAME",
		Short: "Run an edited llm or script node on recorded inputs, and write nothing",
		Long: `Runs a node of GRAPH once for each task that it had in the recorded threads, with
that task's input, and prints the old and the new outputs and their tokens. By default
it takes all threads of that graph's name, and each task of an llm costs a request.

It writes nothing, to the log or to memory, and calls no tool. Memory is read as it
is now. It exits with 1 if a task fails that did not, and not for a difference.`,
		Example: `  engine rerun support.yaml --node agent t1 t2
  engine rerun support.yaml --node agent --where "status = 'done'" | jq '.tasks[] | select(.same | not)'`,
		Args:              cli.Args("GRAPH", "[THREAD...]"),
		ValidArgsFunction: cli.Complete(cli.CompleteGraphs),
		RunE: func(cmd *cobra.Command, args []string) (err error) {
			threads.Named = args[1:]
			switch {
			case request.Node == "":
				return refusal.WrongCall("--node is missing; name the llm or script node to run")
			case threads.Parallel < 1:
				return refusal.WrongCall("--parallel must be at least 1, not %d", threads.Parallel)
			}
			request.Caller = app.Caller()
			request.Graph, err = app.Graphs().Load(cmd.Context(), args[0])
			if err != nil {
				return err
			}
			if err := cmp.Or(threads.Check(), request.Check()); err != nil {
				return err
			}
			return rerun(cmd.Context(), app, request, threads)
		},
	}
	cmd.Flags().StringVar(&request.Node, "node", "", "the `NAME` of the node to run")
	cli.AddWhereFlag(cmd, &threads.Where)
	cmd.Flags().IntVar(&threads.Parallel, "parallel", defaultReruns, "take `N` threads at a time")
	return cmd
}

// reruns is what rerun prints.
type reruns struct {
	Graph   string `json:"graph"`
	Version string `json:"version"`
	Node    string `json:"node"`
	Same    int    `json:"same"`
	Differ  int    `json:"differ"`
	Failed  int    `json:"failed"` // of those that differ, the ones that fail and did not
	Tokens  struct {
		Old tokens `json:"old"`
		New tokens `json:"new"`
	} `json:"tokens"`
	Tasks []*ops.Rerun `json:"tasks"`
}

type tokens struct {
	Input  int64 `json:"input_tokens"`
	Output int64 `json:"output_tokens"`
}

func (t *tokens) add(usage *events.Usage) {
	if usage != nil {
		t.Input, t.Output = t.Input+usage.InputTokens, t.Output+usage.OutputTokens
	}
}

func (all *reruns) add(task *ops.Rerun) {
	all.Tasks = append(all.Tasks, task)
	all.Tokens.Old.add(task.Old.Usage)
	all.Tokens.New.add(task.New.Usage)
	if task.Same {
		all.Same++
	} else {
		all.Differ++
	}
	if task.New.Error != nil && task.Old.Error == nil {
		all.Failed++
	}
}

// rerun also prints what it has when it is stopped, since that has been paid for.
func rerun(ctx context.Context, app *cli.App, request ops.RerunRequest, threads cli.Recorded) error {
	engine, err := app.Open(ctx, streams.ReadOnly)
	if err != nil {
		return err
	}
	defer app.Close(engine)
	all := &reruns{Graph: request.Graph.Name, Version: request.Graph.Version, Node: request.Node, Tasks: []*ops.Rerun{}}
	var mutex sync.Mutex
	err = app.EachRecorded(ctx, engine, request.Graph.Name, threads, func(ctx context.Context, thread string) error {
		one := request
		one.Thread = thread
		for task, err := range engine.Rerun(ctx, one) {
			if err != nil {
				return err
			}
			mutex.Lock()
			all.add(task)
			mutex.Unlock()
		}
		return nil
	})
	if err != nil && len(all.Tasks) == 0 {
		return err
	}
	slices.SortStableFunc(all.Tasks, func(a, b *ops.Rerun) int { return cmp.Compare(a.Thread, b.Thread) })
	if len(all.Tasks) == 0 {
		app.Warnf("no chosen thread has run the node %q, so nothing was run", request.Node)
	}
	if err == nil && all.Failed > 0 {
		err = fmt.Errorf("%d of %s failed, and had not before", all.Failed, cli.Plural(len(all.Tasks), "task"))
	}
	return errors.Join(app.Print(all), err)
}
