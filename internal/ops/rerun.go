package ops

import (
	"cmp"
	"context"
	"iter"
	"maps"
	"slices"
	"time"

	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/fold"
	"github.com/foldgraph/foldgraph/graph"
	"github.com/foldgraph/foldgraph/internal/leaf/clock"
	"github.com/foldgraph/foldgraph/internal/leaf/phrase"
	"github.com/foldgraph/foldgraph/internal/leaf/refusal"
	"github.com/foldgraph/foldgraph/internal/views"
	"github.com/foldgraph/foldgraph/nodes"
)

// RerunRequest runs a node of an edited graph on the inputs that one thread gave the node of that name.
type RerunRequest struct {
	Caller
	Thread string
	Graph  *graph.Graph
	Node   string
}

// Check finds the faults that need no store.
func (r RerunRequest) Check() error {
	node := r.Graph.Nodes[r.Node]
	if node == nil {
		return refusal.WrongCall("the graph %q has no node %q%s",
			r.Graph.Name, r.Node, phrase.Suggest(r.Node, slices.Sorted(maps.Keys(r.Graph.Nodes))))
	}
	if node.Kind != graph.LLMNode && node.Kind != graph.ScriptNode {
		return refusal.WrongCall("cannot rerun the %s node %q; only an llm or a script can run with no side effect",
			node.Kind, r.Node)
	}
	return nil
}

// Rerun is one recorded task, with the output that it had and the one that it has now.
type Rerun struct {
	Thread string `json:"thread"`
	Step   int    `json:"step"`
	Task   string `json:"task"`
	// Same leaves out the tokens, the place of an error, and the IDs and the reasoning that each reply makes anew.
	Same bool   `json:"same"`
	Old  Output `json:"old"`
	New  Output `json:"new"`
}

// Output is what a task has given.
type Output struct {
	Update    map[string]any  `json:"update,omitzero"`
	Result    events.Optional `json:"result,omitzero"` // of a tool
	Goto      events.Targets  `json:"goto,omitempty"`
	Interrupt events.Optional `json:"interrupt,omitzero"`
	Error     *events.Error   `json:"error,omitzero"`
	Usage     *events.Usage   `json:"usage,omitzero"`
}

// Rerun runs the node once for each recorded task, as its last attempt was run. It writes nothing, and calls no tool.
func (e *Engine) Rerun(ctx context.Context, request RerunRequest) iter.Seq2[*Rerun, error] {
	return func(yield func(*Rerun, error) bool) {
		tasks, err := e.tasksToRerun(ctx, request)
		if err != nil {
			yield(nil, err)
			return
		}
		for _, task := range tasks {
			result := e.rerun(ctx, request, task)
			if err := ctx.Err(); err != nil {
				yield(nil, err)
				return
			}
			if !yield(result, nil) {
				return
			}
		}
	}
}

// tasksToRerun reads the whole thread first, so that no read of the log stays open while a model thinks.
func (e *Engine) tasksToRerun(ctx context.Context, request RerunRequest) (tasks []*views.Attempt, _ error) {
	// It sends the thread to an address of the caller's choice, with this process's secrets.
	if err := e.admit(ctx, request.Caller, administer, request.Thread); err != nil {
		return nil, err
	}
	if err := request.Check(); err != nil {
		return nil, err
	}
	e.AllowCommands(request.Graph)
	positions := map[string]int{}
	for attempt, err := range e.views.Attempts(ctx, request.Thread) {
		if err != nil {
			return nil, err
		}
		if attempt.Node.Name != request.Node || attempt.Node.Guards != nil {
			continue
		}
		if at, again := positions[attempt.Task]; again {
			attempt.Write = withUsageOf(tasks[at].Write, attempt.Write)
			tasks[at] = attempt
		} else {
			positions[attempt.Task] = len(tasks)
			tasks = append(tasks, attempt)
		}
	}
	return tasks, nil
}

func (e *Engine) rerun(ctx context.Context, request RerunRequest, recorded *views.Attempt) *Rerun {
	result := &Rerun{Thread: request.Thread, Step: recorded.Step, Task: recorded.Task}
	result.Old = outputOf(recorded.Write, recorded.Call)
	if recorded.Outcome == fold.Failed && recorded.Write.Error == nil { // the fold refused its write
		result.Old.Error = &recorded.Failure.Error
	}
	attempt := &nodes.Attempt{Task: recorded.Message, Node: request.Graph.Nodes[request.Node]}
	attempt.Offers = unchangedOffers(recorded, request.Graph)
	attempt.Callback = func(context.Context, string) (string, error) { return "https://callback.invalid/", nil }
	var err error
	attempt.State, attempt.Input, err = recorded.GivenUnder(request.Graph)
	if err != nil {
		result.New.Error = events.Errorf(events.BadValue, "the recorded state does not fit the edited graph: %v", err)
		return result
	}
	runner := nodes.Runner{Memory: e.memory, Commands: e.commands, DryRun: true}
	write := runner.Run(ctx, attempt)
	for range attempt.Node.Attempts - 1 {
		if !awaitRetry(ctx, attempt.Node, write.Error) {
			break
		}
		write = withUsageOf(write, runner.Run(ctx, attempt))
	}
	result.New = outputOf(write, recorded.Call)
	result.Same = events.Equal(result.Old.comparable(attempt.Node), result.New.comparable(attempt.Node))
	return result
}

// awaitRetry waits before a model is asked again. It reports false if there is no reason to.
func awaitRetry(ctx context.Context, node *graph.Node, failure *events.Error) bool {
	if node.LLM == nil || failure == nil || failure.Retry != nil && !*failure.Retry {
		return false
	}
	if failure.Code != events.NodeError && failure.Code != events.Timeout {
		return false
	}
	return clock.Sleep(ctx, max(node.Backoff, time.Duration(failure.RetryAfterMS)*time.Millisecond))
}

// withUsageOf returns a copy of a write that also counts the tokens of an earlier attempt.
func withUsageOf(earlier, w *events.Write) *events.Write {
	if earlier.Usage == nil {
		return w
	}
	sum, usage := *w, *cmp.Or(w.Usage, &events.Usage{Model: earlier.Usage.Model})
	usage.InputTokens += earlier.Usage.InputTokens
	usage.OutputTokens += earlier.Usage.OutputTokens
	sum.Usage = &usage
	return &sum
}

// unchangedOffers are the recorded ones of the servers that the edit has left alone. Only the others are asked.
func unchangedOffers(recorded *views.Attempt, edited *graph.Graph) []events.Offer {
	if len(recorded.Offers) == 0 {
		return nil
	}
	changed := edited.ChangedNodes(recorded.Graph())
	return slices.DeleteFunc(slices.Clone(recorded.Offers), func(offer events.Offer) bool {
		return slices.Contains(changed, offer.Node)
	})
}

func outputOf(w *events.Write, call *events.Call) Output {
	out := Output{Update: w.Update, Goto: w.Goto, Interrupt: w.Interrupt, Error: w.Error, Usage: w.Usage}
	if call != nil && w.Result.Present { // a recorded one also shows the tool message that was made of it
		out.Update, out.Result = nil, w.Result
	}
	return out
}

// comparable is the output as one JSON value.
func (o Output) comparable(node *graph.Node) any {
	o.Usage = nil
	if o.Error != nil { // the log adds where and when, and an edit moves a script
		o.Error = &events.Error{Code: o.Error.Code, Message: graph.WithoutPlace(o.Error.Message)}
	}
	data, _ := events.Marshal(o) // a value that does not encode equals no recorded one
	value, _ := events.ParseValue(data)
	whole, _ := value.(map[string]any)
	if update, _ := whole["update"].(map[string]any); node.LLM != nil {
		dropIDs(update[graph.MessagesField])
	}
	return value
}

// dropIDs removes the IDs of messages and of their calls, and the reasoning that led to those.
func dropIDs(list any) {
	items, _ := list.([]any)
	for _, item := range items {
		fields, _ := item.(map[string]any)
		delete(fields, "id")
		delete(fields, "tool_call_id")
		delete(fields, "additional_kwargs")
		dropIDs(fields["tool_calls"])
		dropIDs(fields["invalid_tool_calls"])
	}
}
