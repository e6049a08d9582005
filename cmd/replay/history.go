package main

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/fold"
	"github.com/foldgraph/foldgraph/internal/cli"
	"github.com/foldgraph/foldgraph/internal/ops"
	"github.com/foldgraph/foldgraph/internal/views"
)

func (r *replay) historyCommand() *cobra.Command {
	var brief bool
	cmd := &cobra.Command{
		Use:   "history THREAD",
		Short: "Tell a thread's story: each step, who ran, and what changed",
		Long: `Shows a thread's checkpoints, oldest first, and between them its questions,
answers, failures, signals and other decisions. Long values are cut; state and
diff show them whole.

With --json it prints one array of checkpoints, each with all its values.

Of a thread that was deleted from a sealed store, it shows the decisions that the
ledger keeps. With --json that is one object.`,
		Example: `  replay history t1
  replay history t1 --no-values
  replay history t1 --json | jq '.[] | {step, actor, next}'`,
		Args: cli.Args("[THREAD]"),
		RunE: func(cmd *cobra.Command, args []string) error {
			return r.readThread(cmd, args, func(ctx context.Context, log source, thread string) error {
				request := r.Thread(thread)
				trail, err := log.Trail(ctx, request)
				if err != nil {
					return err
				}
				if trail != nil {
					return r.showTrail(trail)
				}
				return r.write(func(p *page) error {
					switch {
					case r.json && brief:
						return array(p, log.Steps(ctx, request))
					case r.json:
						return array(p, log.StepsWithValues(ctx, request))
					}
					return printHistory(ctx, p, log, request, brief)
				})
			})
		},
	}
	cmd.Flags().BoolVar(&brief, "no-values", false, "list only the steps, which reads no write and folds nothing")
	return r.reading(cmd)
}

// historyPrinter prints a thread's history.
type historyPrinter struct {
	*page
	width   int // of the column of steps
	day     string
	version string
}

func printHistory(ctx context.Context, p *page, log source, thread ops.ThreadRequest, brief bool) error {
	header, err := log.Header(ctx, thread)
	if err != nil {
		return err
	}
	s := &historyPrinter{page: p, width: len("step " + strconv.Itoa(header.Step))}
	p.line("%s", describeThread(header))
	if brief {
		for step, err := range log.Steps(ctx, thread) {
			if err = cmp.Or(err, p.err); err != nil {
				return err
			}
			s.step(step)
			if len(step.Abandoned) > 0 {
				s.details("abandoned: " + describeTasks(step.Abandoned))
			}
		}
		return nil
	}
	for record, err := range log.Records(ctx, thread) {
		if err = cmp.Or(err, p.err); err != nil {
			return err
		}
		s.record(record)
	}
	return nil
}

func describeThread(h *events.Header) string {
	text := "Thread " + h.Thread
	if h.Graph != "" {
		text += " of graph " + h.Graph
	}
	if h.Owner != "" {
		text += ", a subgraph of " + h.Owner + ","
	}
	if h.Status == events.Failed {
		return fmt.Sprintf("%s has failed at step %d.", text, h.Step)
	}
	return fmt.Sprintf("%s is %s at step %d.", text, h.Status, h.Step)
}

const timeOfDay = "15:04:05.000"

func (s *historyPrinter) row(label string, at events.Time, text string) {
	if day := at.Std().Format(time.DateOnly); day != s.day {
		s.day = day
		s.line("")
		s.line("%s (UTC)", day)
	}
	s.line("%-*s  %s  %s", s.width, label, at.Std().Format(timeOfDay), text)
}

func (s *historyPrinter) details(lines ...string) {
	for _, text := range lines {
		s.line("%*s%s", s.width+len(timeOfDay)+6, "", text)
	}
}

func (s *historyPrinter) children(threads []string) {
	s.details(some(threads, func(thread string) string { return "subgraph thread " + thread })...)
}

func (s *historyPrinter) step(step *views.StepInfo) {
	if d := step.Replaces; d != nil {
		s.row("", d.Time, "this ID was used before: an earlier thread is deleted"+byWhom(d.Actor, d.Reason))
	}
	s.row("step "+strconv.Itoa(step.Step), step.Time,
		describeStep(step.Decision, step.Ran)+" → "+describeNext(step.Next))
	if s.version != "" && s.version != step.Version {
		s.details("under the definition " + short(step.Version))
	}
	if step.Aborts != "" {
		s.details("aborted: " + step.Aborts)
	}
	if undoes := step.Undoes; undoes.Key != "" {
		s.details(fmt.Sprintf("next is the undo of %s, whose key was %s", undoes.Node, undoes.Key))
	} else if undoes.Node != "" {
		s.details("next is the undo of the subgraph " + undoes.Node)
	}
	s.version = step.Version
	s.children(step.Children)
}

func describeStep(decision fold.Decision, ran []views.Tally) string {
	if decision.Kind == "" {
		return describeTasks(ran)
	}
	return describeDecision(decision)
}

func describeDecision(d fold.Decision) string {
	text := d.Text
	if d.Value.Present {
		text += " " + preview(d.Value.Value, briefBytes)
	}
	if d.Override {
		text += ", as an override,"
	}
	return text + byWhom(knownAs(d.Actor, d.Grade), d.Reason)
}

// knownAs adds how a name is known, unless it is only claimed.
func knownAs(actor string, grade events.Grade) string {
	if grade == "" || grade == events.Claimed {
		return actor
	}
	return fmt.Sprintf("%s [%s]", actor, grade)
}

func (s *historyPrinter) record(r *views.RecordInfo) {
	if r.Step != nil {
		s.step(r.Step)
		for _, change := range views.Changes(r.Effects) {
			s.details(describeStepChange(change)...)
		}
	}
	failed := slices.DeleteFunc(slices.Clone(r.Ended), func(a fold.Attempt) bool { return a.Failure == nil })
	texts := slices.Concat(
		some(failed, describeFailure),
		some(r.Asked, func(q fold.Question) string { return describeAsk(q.Interrupt) }),
		some(r.Answers(), describeAnswer),
		describeRace(r),
	)
	if r.Step == nil && r.Decision.Text != "" {
		texts = append(texts, describeDecision(r.Decision))
	}
	for _, run := range r.Runs {
		texts = append(texts, describeStop(run, failed)...)
	}
	for _, text := range texts {
		s.row("", r.Record.Time, text)
	}
	for _, warning := range r.Record.Warnings {
		s.details("warning: " + warning)
	}
	s.children(r.Unfinished)
}

// describeRace tells who has won, and who is abandoned.
func describeRace(r *views.RecordInfo) (texts []string) {
	var won, abandoned []string
	for _, attempt := range r.Won {
		won = append(won, attempt.Node.Name)
	}
	for _, attempt := range r.Ended {
		if attempt.ForGood {
			abandoned = append(abandoned, attempt.Node.Name)
		}
	}
	if len(won) > 0 {
		texts = append(texts, "first in the race: "+describeTasks(views.Count(won)))
	}
	if len(abandoned) > 0 {
		texts = append(texts, "abandoned: "+describeTasks(views.Count(abandoned)))
	}
	return texts
}

// describeStop tells of a stop that nobody decided. It does not repeat the error of a failed attempt.
func describeStop(run fold.RunChange, failed []fold.Attempt) []string {
	isCause := func(a fold.Attempt) bool { return a.Failure.Error.Message == run.Error.Message }
	switch {
	case run.Error != nil && slices.ContainsFunc(failed, isCause):
		return []string{"the run fails"}
	case run.Error != nil:
		return []string{"the run fails: " + describeError(run.Error, longBytes)}
	case run.Undone:
		return []string{"the undo is over, and the run is cancelled"}
	case run.Breakpoint:
		return []string{"the run stops at a breakpoint"}
	}
	return nil
}

func describeFailure(attempt fold.Attempt) string {
	failure, outcome := attempt.Failure, "failed"
	switch {
	case failure.Handled && attempt.Call != nil:
		outcome = "failed, and " + attempt.Call.Caller + " is told"
	case failure.Handled:
		outcome = "failed, and on_error takes over"
	case failure.RetryAt != 0:
		outcome = "failed, and is retried at " + failure.RetryAt.Std().Format(timeOfDay)
	}
	return fmt.Sprintf("%s %s: %s", attempt.Node.Name, outcome, describeError(&failure.Error, longBytes))
}

func describeAsk(ask events.Interrupt) string {
	text := fmt.Sprintf("%s asks %s", ask.Node, preview(ask.Value, longBytes))
	if arguments, isCall := argumentsAsked(ask.Node, ask.Value); isCall {
		text = fmt.Sprintf("%s asks whether to run with %s", ask.Node, arguments)
	}
	if ask.Approval != nil {
		text += ", for " + cli.Approvers(ask.Approval)
	}
	if ask.Expires != 0 {
		text += ", until " + stamp(ask.Expires)
	}
	return text
}

func describeAnswer(a views.Answer) string {
	answer, question := preview(a.Value, longBytes), preview(a.Question, longBytes)
	if arguments, isCall := argumentsAsked(a.Node, a.Question); isCall {
		question = "the call with " + arguments
	}
	if a.Approved == nil {
		return fmt.Sprintf("%s is answered %s%s, to %s",
			a.Node, answer, byWhom(knownAs(a.Actor, a.Grade), a.Reason), question)
	}
	if a.Value == nil {
		return a.Node + " has expired, and is not approved"
	}
	known := string(a.Grade)
	if len(a.Groups) > 0 {
		known += "; in " + strings.Join(a.Groups, ", ")
	}
	return fmt.Sprintf("%s is answered %s%s, to %s", a.Node, answer, byWhom(a.Actor+" ["+known+"]", a.Reason), question)
}
