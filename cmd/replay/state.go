package main

import (
	"context"
	"strings"
	"time"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/spf13/cobra"

	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/internal/cli"
	"github.com/foldgraph/foldgraph/internal/leaf/clock"
	"github.com/foldgraph/foldgraph/internal/leaf/refusal"
	"github.com/foldgraph/foldgraph/internal/ops"
	"github.com/foldgraph/foldgraph/internal/views"
)

func (r *replay) stateCommand() *cobra.Command {
	var step int
	var at instant
	cmd := &cobra.Command{
		Use:   "state THREAD [--step N | --at TIME]",
		Short: "Show where a thread stands, or one of its checkpoints",
		Example: `  replay state t1
  replay state t1 --step 2 --json
  replay state t1 --at '2030-01-31 09:00'
  replay state t1 --at '2h ago'`,
		Args: cli.Args("[THREAD]"),
		RunE: func(cmd *cobra.Command, args []string) error {
			byStep, byTime := cmd.Flags().Changed("step"), cmd.Flags().Changed("at")
			if byStep && byTime {
				return refusal.WrongCall("--step and --at each name a checkpoint; give one of them")
			}
			return r.readThread(cmd, args, func(ctx context.Context, log source, thread string) (err error) {
				if !byStep && !byTime {
					result, err := log.State(ctx, r.Thread(thread))
					if err != nil {
						return err
					}
					return r.printResult(result)
				}
				if byTime {
					step, err = log.StepAt(ctx, r.Thread(thread), events.Time(at))
					if err != nil {
						return err
					}
				}
				return r.printCheckpoint(ctx, log, thread, step)
			})
		},
	}
	cmd.Flags().IntVar(&step, "step", 0, "the checkpoint of step `N`")
	cmd.Flags().Var(&at, "at",
		"the last checkpoint at that time: RFC 3339, a date and time in UTC, or an age such as '2h ago'")
	return r.reading(cmd)
}

// instant is a flag's point in time.
type instant events.Time

func (*instant) Type() string   { return "TIME" }
func (*instant) String() string { return "" }

func (i *instant) Set(text string) error {
	if age, ago := strings.CutSuffix(text, " ago"); ago {
		d, ok := clock.ParseDuration(age)
		if !ok {
			return refusal.WrongCall("before 'ago', want %s", clock.DurationSyntax)
		}
		*i = instant(events.TimeOf(time.Now().Add(-d)))
		return nil
	}
	layouts := []string{
		time.RFC3339, "2006-01-02T15:04:05", "2006-01-02T15:04Z07:00", "2006-01-02T15:04", time.DateOnly,
	}
	for _, layout := range layouts {
		if t, err := time.Parse(layout, strings.Replace(text, " ", "T", 1)); err == nil {
			*i = instant(events.TimeOf(t))
			return nil
		}
	}
	return refusal.WrongCall("want a time such as 2030-01-31T09:00:00+01:00, '2030-01-31 08:00' (UTC) or '2h ago'")
}

func (r *replay) printCheckpoint(ctx context.Context, log source, thread string, step int) error {
	folded, err := log.Checkpoint(ctx, ops.StepRequest{Caller: r.Caller(), Thread: thread, Step: step})
	if err != nil {
		return err
	}
	c := views.CheckpointOf(folded)
	if r.json {
		return r.Print(c)
	}
	return r.write(func(p *page) error {
		p.line("Thread %s at step %d, of %s (UTC). Next: %s.", thread, c.Step, stamp(c.Time), describeNext(c.Next))
		printValues(p, c.Values)
		return nil
	})
}

func (r *replay) printResult(result *events.Result) error {
	if r.json {
		return r.Print(result)
	}
	return r.write(func(p *page) error {
		header := events.Header{Thread: result.Thread, Graph: result.Graph, Status: result.Status, Step: result.Step}
		p.line("%s", describeThread(&header))
		var facts [][]string
		add := func(label string, texts ...string) {
			for _, text := range texts {
				facts = append(facts, []string{"  " + label, text})
			}
		}
		if len(result.Next) > 0 {
			add("next", describeNext(result.Next))
		}
		add("question", some(result.Interrupts, func(ask events.Interrupt) string {
			return describeAsk(ask) + " (--interrupt " + ask.ID + ")"
		})...)
		add("waiting", some(result.Waiting, describeWait)...)
		add("queued", some(result.Queued, func(run string) string { return "run " + run })...)
		if result.Error != nil {
			add("error", describeError(result.Error, 10*longBytes))
		}
		add("warning", result.Warnings...)
		add("head", string(result.Head))
		p.table(facts)
		printValues(p, result.Values)
		return nil
	})
}

// printValues gives each field whole: on one line if it is short, and else indented.
func printValues(p *page, values events.Object) {
	if len(values) > 0 {
		p.line("")
	}
	for _, name := range values.Names() {
		text, whole := appendPreview(nil, values[name], briefBytes)
		if !whole {
			text, _ = events.AppendValue(nil, values[name]) // stored values always encode
			_ = (*jsontext.Value)(&text).Indent(jsontext.WithIndent("  "))
		}
		prefix := name + " = "
		for line := range strings.SplitSeq(string(text), "\n") {
			p.line("%s%s", prefix, line)
			prefix = ""
		}
	}
}
