package main

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/spf13/cobra"

	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/internal/audit"
	"github.com/foldgraph/foldgraph/internal/cli"
)

func (r *replay) historyCommand() *cobra.Command {
	var brief bool
	cmd := &cobra.Command{
		Use:   "history THREAD",
		Short: "Tell a thread's story: each step, who ran, and what changed",
		Long: `Shows a thread's checkpoints, oldest first, and between them its questions,
answers, failures, signals and other decisions. Long values are cut; state and
diff show them whole.

With --json it prints one array of checkpoints, each with all its values.`,
		Example: `  replay history t1
  replay history t1 --no-values
  replay history t1 --json | jq '.[] | {step, actor, next}'`,
		Args: cli.Args("[THREAD]"),
		RunE: func(cmd *cobra.Command, args []string) error {
			return r.readThread(cmd, args, func(ctx context.Context, log source, thread string) error {
				return r.write(func(p *page) error {
					switch {
					case r.json && brief:
						return array(p, log.Steps(ctx, thread))
					case r.json:
						return array(p, log.History(ctx, thread))
					}
					return tellStory(ctx, p, log.Log, thread, brief)
				})
			})
		},
	}
	cmd.Flags().BoolVar(&brief, "no-values", false, "list only the steps, which reads no write and folds nothing")
	return r.reading(cmd)
}

// story prints a thread's history.
type story struct {
	*page
	width   int // of the column of steps
	day     string
	version string
}

func tellStory(ctx context.Context, p *page, log *audit.Log, thread string, brief bool) error {
	header, err := log.Reader().Header(ctx, thread)
	if err != nil {
		return err
	}
	s := &story{page: p, width: len("step " + strconv.Itoa(header.Step))}
	p.line("%s", describeThread(header))
	if brief {
		for step, err := range log.Steps(ctx, thread) {
			if err = cmp.Or(err, p.err); err != nil {
				return err
			}
			s.step(step)
		}
		return nil
	}
	for moment, err := range log.Story(ctx, thread) {
		if err = cmp.Or(err, p.err); err != nil {
			return err
		}
		s.tell(moment)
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
	return fmt.Sprintf("%s is %s at step %d.", text, h.Status, h.Step)
}

const timeOfDay = "15:04:05.000"

func (s *story) row(label string, at events.Time, text string) {
	if day := at.Std().Format(time.DateOnly); day != s.day {
		s.day = day
		s.line("")
		s.line("%s (UTC)", day)
	}
	s.line("%-*s  %s  %s", s.width, label, at.Std().Format(timeOfDay), text)
}

func (s *story) details(lines ...string) {
	for _, text := range lines {
		s.line("%*s%s", s.width+len(timeOfDay)+6, "", text)
	}
}

func (s *story) children(threads []string) {
	s.details(some(threads, func(thread string) string { return "subgraph thread " + thread })...)
}

func (s *story) step(step *audit.StepInfo) {
	if d := step.Replaces; d != nil {
		s.row("", d.Time, "this ID was used before: an earlier thread is deleted"+byWhom(d.Actor, d.Reason))
	}
	s.row("step "+strconv.Itoa(step.Step), step.Time, describeStep(step)+" → "+describeNext(step.Next))
	if s.version != "" && s.version != step.Version {
		s.details("under the definition " + short(step.Version))
	}
	s.version = step.Version
	s.children(step.Children)
}

func describeStep(step *audit.StepInfo) string {
	what := string(step.Source)
	switch {
	case step.Source == events.SourceLoop:
		return describeTasks(step.Ran)
	case step.AsNode != "":
		what += " as " + step.AsNode
	case step.From != nil:
		what += fmt.Sprintf(" to step %d", step.From.Step)
	case step.Source == events.SourceMigrate:
		what = "migration"
	}
	return what + byWhom(step.Actor, step.Reason)
}

func (s *story) tell(m *audit.Moment) {
	r := m.Record
	if m.Step != nil {
		s.step(m.Step)
		for _, change := range m.Changes() {
			s.details(describeChange(change, briefBytes))
		}
	}
	for _, text := range slices.Concat(some(m.Failures, describeFailure), some(m.Asked, describeAsk), some(m.Answers, describeAnswer), decisions(m)) {
		s.row("", r.Time, text)
	}
	for _, warning := range r.Warnings {
		s.details("warning: " + warning)
	}
	s.children(m.Unfinished)
}

func describeFailure(f audit.Failure) string {
	outcome := "failed"
	if f.Handled {
		outcome = "failed, and on_error takes over"
	} else if f.RetryAt != 0 {
		outcome = "failed, and is retried at " + f.RetryAt.Std().Format(timeOfDay)
	}
	return fmt.Sprintf("%s %s: %s", f.Node, outcome, describeError(&f.Error, longBytes))
}

func describeAsk(ask events.Interrupt) string {
	text := fmt.Sprintf("%s asks %s", ask.Node, preview(ask.Value, longBytes))
	if ask.Expires != 0 {
		text += ", until " + stamp(ask.Expires)
	}
	return text
}

func describeAnswer(a audit.Answer) string {
	return fmt.Sprintf("%s is answered %s%s, to %s", a.Node, preview(a.Value, longBytes), byWhom(a.Actor, a.Reason), preview(a.Question, longBytes))
}

// decisions says what a record did, apart from its step, failures, questions and answers.
func decisions(m *audit.Moment) []string {
	r := m.Record
	who := byWhom(r.Actor, r.Reason)
	switch {
	case r.Error != nil:
		if slices.ContainsFunc(m.Failures, func(f audit.Failure) bool { return f.Error.Message == r.Error.Message }) {
			return []string{"the run fails"}
		}
		return []string{"the run fails: " + describeError(r.Error, longBytes)}
	case r.Type == events.TypeBarrier && r.Status == events.Interrupted && (r.Source == events.SourceLoop || r.Source == events.SourceInput):
		return []string{"the run stops at a breakpoint"}
	case r.Type == events.TypeResume && len(m.Answers) == 0:
		return []string{"resumed" + who}
	case r.Type == events.TypeCancel:
		return []string{"cancelled" + who}
	case r.Type == events.TypeEnqueue:
		return []string{"run " + r.Run.ID + " is queued" + who}
	case r.Type == events.TypeDequeue:
		return []string{"the queued run " + r.Run.ID + " is cancelled" + who}
	case r.Type == events.TypeSignal && r.Signal != nil:
		return []string{fmt.Sprintf("signal %s %s%s", r.Signal.Name, preview(r.Signal.Value, briefBytes), who)}
	case r.Type == events.TypeClaim && r.Runner == "":
		return []string{"its runner leaves, and the run waits for another"}
	case r.Type == events.TypeClaim:
		return []string{"a runner picks the run up"}
	case r.Type == events.TypeCreate:
		return []string{"created" + who}
	case r.Type == events.TypeFork && r.From != nil:
		return []string{fmt.Sprintf("forked from %s as %s%s", r.From.Thread, r.Thread, who)}
	}
	return nil
}
