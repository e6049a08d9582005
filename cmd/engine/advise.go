package main

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/fold"
	"github.com/foldgraph/foldgraph/internal/cli"
	"github.com/foldgraph/foldgraph/internal/mesh"
	"github.com/foldgraph/foldgraph/internal/service"
)

// mostNamed bounds the interrupts or nodes in one message.
const mostNamed = 5

// advise says on standard error why a thread has stopped, and how to go on.
func advise(ctx context.Context, app *cli.App, stack *service.Stack, result *events.Result) {
	for _, warning := range result.Warnings {
		app.Warnf("%s", cli.Safe(warning))
	}
	resume := app.ThreadCommand("engine", "resume", result.Thread)
	if slices.Contains(result.Queued, result.Run) && !mesh.Running(ctx, stack.Store) {
		app.Warnf("no fold service is up, so the run stays queued when its turn comes. Start one, or drive the queue yourself:\n  %s\n  %s",
			app.CommandLine("engine", "serve"), resume)
		return
	}
	switch result.Status {
	case events.Interrupted:
		switch {
		case len(result.Interrupts) > 0:
			adviseAnswers(app, result)
		case len(result.Next) == 0:
			app.Notef("A run waits to start. To go on:\n  %s", resume)
		default:
			app.Notef("Stopped before %s. To go on:\n  %s", stoppedBefore(ctx, stack, result), resume)
		}
	case events.Failed:
		adviseMending(app, result, resume)
		if failedOnAnswer(ctx, stack, result) {
			app.Notef("The answer is kept. If it was the mistake, go back to be asked again:\n  %s\n  %s",
				app.ThreadCommand("replay", "rewind", result.Thread, "--step", strconv.Itoa(result.Step)), resume)
		}
	case events.Cancelled:
		app.Notef("Cancelled after step %d; finished tasks are kept. To go on:\n  %s", result.Step, resume)
		if len(result.Queued) > 0 {
			app.Notef("That leaves %s to start. To withdraw the next:\n  %s", cli.Plural(len(result.Queued), "queued run"),
				app.ThreadCommand("engine", "cancel", result.Thread, "--run", result.Queued[0]))
		}
	case events.Done:
		if len(result.Queued) > 0 && !mesh.Running(ctx, stack.Store) {
			app.Warnf("no fold service is up, so %s may wait. Start one, or drive the queue yourself:\n  %s\n  %s",
				cli.Plural(len(result.Queued), "queued run"), app.CommandLine("engine", "serve"), resume)
		}
	case events.Running:
		if !attended(ctx, stack, result.Thread) {
			app.Warnf("no fold service is up, so the run waits. Start one, or drive the run yourself:\n  %s\n  %s", app.CommandLine("engine", "serve"), resume)
		}
	}
}

// stoppedBefore names the nodes that a run goes on with, which may be inside its subgraphs.
func stoppedBefore(ctx context.Context, stack *service.Stack, result *events.Result) string {
	breakpoints, _ := stack.Reader().Breakpoints(ctx, result.Thread) // without them, the thread's own nodes will do
	var places []string
	for _, breakpoint := range breakpoints {
		place := nodeList(breakpoint.Next) + " in the subgraph " + cli.Safe(strings.Join(breakpoint.Path, "/"))
		if !slices.Contains(places, place) && len(places) < mostNamed {
			places = append(places, place)
		}
	}
	if len(places) == 0 {
		return nodeList(result.Next)
	}
	return strings.Join(places, ", and before ")
}

func adviseAnswers(app *cli.App, result *events.Result) {
	for i, ask := range result.Interrupts {
		if i == mostNamed {
			app.Notef("The result lists %s.", cli.Plural(len(result.Interrupts)-i, "more interrupt"))
			break
		}
		flags := []string{"--interrupt", ask.ID, "--value", "JSON"}
		app.Notef("%s waits for an answer. To give it:\n  %s", cli.Safe(ask.Node), app.ThreadCommand("engine", "resume", result.Thread, flags...))
	}
}

func adviseMending(app *cli.App, result *events.Result, resume string) {
	if result.Error == nil {
		return
	}
	app.Notef("The run failed with %s: %s", result.Error.Code, result.Error.Message)
	if len(result.Next) == 0 {
		app.Notef("No task ran. Mend the input or the graph, and use engine run again, with --input.")
		return
	}
	switch result.Error.Code {
	case events.MaxSteps:
		app.Notef("To go on for as many steps again:\n  %s", resume)
	case events.NodeError, events.Timeout:
		app.Notef("Finished tasks are kept. To try the others again (if you edit the graph, use engine migrate first):\n  %s", resume)
	default:
		app.Notef("Mend the graph, move the thread to it, and go on:\n  %s\n  %s", migrateLine(app, result.Thread), resume)
	}
}

// failedOnAnswer reports whether a task that has failed had been given an answer.
func failedOnAnswer(ctx context.Context, stack *service.Stack, result *events.Result) bool {
	if result.Error == nil || result.Error.Code == events.TooLarge || events.Size(result.Values) > events.MaxValueBytes {
		return false // a hint is not worth a second copy of a large thread
	}
	t, err := stack.Reader().Open(ctx, result.Thread)
	return err == nil && slices.ContainsFunc(t.Tasks(), func(task fold.TaskStatus) bool { return task.Error != nil && task.Answered })
}

func migrateLine(app *cli.App, thread string) string {
	if strings.HasPrefix(thread, "-") {
		return app.CommandLine("engine", "migrate", "--", thread, "GRAPH")
	}
	return app.CommandLine("engine", "migrate", thread, "GRAPH")
}

// attended reports whether a process drives a running thread, or a fold service will.
func attended(ctx context.Context, stack *service.Stack, thread string) bool {
	header, err := stack.Reader().Header(ctx, thread)
	if err != nil || header.Status != events.Running || stack.Driven(ctx, events.KeyOf(thread), header.Runner, false) {
		return true
	}
	if mesh.Running(ctx, stack.Store) {
		return true
	}
	later, err := stack.Reader().Header(ctx, thread) // its process may have finished the run, and left
	return err != nil || later.ID != header.ID
}

// nodeList names the nodes of some tasks, as in "fetch, worker ×12".
func nodeList(nodes []string) string {
	var names []string
	tasks := map[string]int{}
	for _, node := range nodes {
		if tasks[node]++; tasks[node] == 1 {
			names = append(names, node)
		}
	}
	for i, name := range names {
		if i == mostNamed {
			names = append(names[:i], "…")
			break
		}
		if tasks[name] > 1 {
			names[i] = fmt.Sprintf("%s ×%d", name, tasks[name])
		}
	}
	return cli.Safe(strings.Join(names, ", "))
}

func capital(sentence string) string { return strings.ToUpper(sentence[:1]) + sentence[1:] }
