package main

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/graph"
	"github.com/foldgraph/foldgraph/internal/cli"
	"github.com/foldgraph/foldgraph/internal/ops"
)

// mostNamed bounds the interrupts or nodes in one message.
const mostNamed = 5

// advise says on standard error why a thread has stopped, and how to go on.
func advise(ctx context.Context, app *cli.App, engine *ops.Engine, result *events.Result) {
	for _, warning := range result.Warnings {
		app.Warnf("%s", cli.Safe(warning))
	}
	resume := app.ThreadCommand("engine", "resume", result.Thread)
	warnOfNoService := func(consequence, what string) {
		app.Warnf("no fold service is up, so %s. Start one, or drive the %s yourself:\n  %s\n  %s",
			consequence, what, app.CommandLine("engine", "serve"), resume)
	}
	if slices.Contains(result.Queued, result.Run) && !engine.ServiceIsUp(ctx) {
		warnOfNoService("the run stays queued when its turn comes", "queue")
		return
	}
	if adviseOfUndo(app, result, resume) {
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
			app.Notef("Stopped before %s. To go on:\n  %s", stoppedBefore(ctx, app, engine, result), resume)
		}
	case events.Failed:
		adviseMending(app, result, resume)
		if !isLarge(result) && engine.FailedOnAnswer(ctx, app.Thread(result.Thread)) {
			app.Notef("The answer is kept. If it was the mistake, go back to be asked again:\n  %s\n  %s",
				app.ThreadCommand("replay", "rewind", result.Thread, "--step", strconv.Itoa(result.Step)), resume)
		}
	case events.Cancelled:
		if len(result.Queued) == 0 {
			app.Notef("Cancelled after step %d; finished tasks are kept. To go on:\n  %s", result.Step, resume)
			break
		}
		app.Notef("Cancelled after step %d. That leaves %s to start. "+
			"Once the next has started, this run cannot be resumed. To withdraw the next:\n  %s",
			result.Step, cli.Plural(len(result.Queued), "queued run"),
			app.ThreadCommand("engine", "cancel", result.Thread, "--run", result.Queued[0]))
	case events.Done:
		if len(result.Queued) > 0 && !engine.ServiceIsUp(ctx) {
			warnOfNoService(cli.Plural(len(result.Queued), "queued run")+" may wait", "queue")
		}
	case events.Running:
		adviseAnswers(app, result)
		if engine.IsStranded(ctx, app.Thread(result.Thread)) {
			warnOfNoService("the run waits", "run")
		}
	}
}

// stoppedBefore names the nodes that a run goes on with, which may be inside its subgraphs.
func stoppedBefore(ctx context.Context, app *cli.App, engine *ops.Engine, result *events.Result) string {
	breakpoints, _ := engine.Breakpoints(ctx, app.Thread(result.Thread)) // without them, its own nodes will do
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
		if ask.Approval != nil {
			adviseApproval(app, result, ask)
			continue
		}
		answer := app.ThreadCommand("engine", "resume", result.Thread, "--interrupt", ask.ID, "--value", "JSON")
		app.Notef("%s waits for an answer. To give it:\n  %s", cli.Safe(ask.Node), answer)
	}
}

func adviseApproval(app *cli.App, result *events.Result, ask events.Interrupt) {
	yes, withForm := "true", ""
	if form := ask.Approval.Form; form != nil && graph.CheckForm(form, map[string]any{}) != nil {
		yes, withForm = `{"approved": true, "data": DATA}`, " with DATA that fits its form"
	}
	flags := []string{"--interrupt", ask.ID, "--value", yes, "--actor", "NAME"}
	if ask.Approval.Signed {
		flags = append(flags, "--sign", "KEY")
	}
	if result.Status == events.Running { // or a yes that does not decide would wait for the other tasks
		flags = append(flags, "--detach")
	}
	answer := app.ThreadCommand("engine", "resume", result.Thread, flags...)
	app.Notef("%s waits for %s. To approve%s, or with false to decline:\n  %s",
		cli.Safe(ask.Node), cli.Safe(cli.Approvers(ask.Approval)), withForm, answer)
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
	switch code := result.Error.Code; {
	case code == events.MaxSteps && result.Error.Node == "": // a resume gives a node's max_rounds no new start
		app.Notef("To go on for as many steps again:\n  %s", resume)
	case code == events.NodeError, code == events.Timeout:
		app.Notef("Finished tasks are kept. To try the others again "+
			"(if you edit the graph, use engine migrate first):\n  %s", resume)
	default:
		app.Notef("Mend the graph, move the thread to it, and go on:\n  %s\n  %s",
			migrateLine(app, result.Thread), resume)
	}
}

// isLarge reports whether a hint is not worth a second copy of the thread.
func isLarge(result *events.Result) bool {
	tooLarge := result.Error != nil && result.Error.Code == events.TooLarge
	return tooLarge || events.JSONSize(result.Values) > events.MaxValueBytes
}

func migrateLine(app *cli.App, thread string) string {
	if strings.HasPrefix(thread, "-") {
		return app.CommandLine("engine", "migrate", "--", thread, "GRAPH")
	}
	return app.CommandLine("engine", "migrate", thread, "GRAPH")
}

// nodeList names the nodes of some tasks, as in "fetch, worker ×12".
func nodeList(nodes []string) string {
	var names []string
	tasks := map[string]int{}
	for _, node := range nodes {
		tasks[node]++
		if tasks[node] == 1 {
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
