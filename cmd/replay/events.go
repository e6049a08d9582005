package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/internal/cli"
	"github.com/foldgraph/foldgraph/internal/leaf/clock"
	"github.com/foldgraph/foldgraph/internal/ops"
	"github.com/foldgraph/foldgraph/internal/views"
)

const storePoll = 100 * time.Millisecond

func (r *replay) eventsCommand() *cobra.Command {
	var query views.EventQuery
	cmd := &cobra.Command{
		Use:   "events [THREAD] [--follow]",
		Short: "Show the raw events, and which writes were ignored",
		Long: `Shows the events of one thread, or of all, in the order of the log: the nodes'
writes, and the records that decide what becomes of them.

A write that does not count is marked as ignored, with the reason. One that no
record has named yet is pending. Of a deleted thread only the tombstone shows.`,
		Example: `  replay events t1
  replay events --follow
  replay events t1 --json | jq 'select(.ignored)'`,
		Args: cli.Args("[THREAD]"),
		RunE: func(cmd *cobra.Command, args []string) (err error) {
			query.Thread, err = optionalThread(args)
			if err != nil {
				return err
			}
			query.Follow = query.Follow && !cmd.Flags().Changed("file")
			err = r.showEvents(cmd, query)
			if query.Follow && errors.Is(context.Cause(cmd.Context()), cli.ErrStopped) {
				return nil // Ctrl-C is how a follower ends
			}
			return err
		},
	}
	cmd.Flags().BoolVarP(&query.Follow, "follow", "f", false, "go on printing new events, until Ctrl-C")
	return r.reading(cmd)
}

func (r *replay) showEvents(cmd *cobra.Command, query views.EventQuery) error {
	lenient := needs{mayLackStore: query.Thread == "" && !query.Follow, mayBeDamaged: true}
	return r.awaitStore(cmd, query.Follow, func() error {
		return r.read(cmd, lenient, func(ctx context.Context, log source) error {
			return r.printEvents(ctx, log, query)
		})
	})
}

// awaitStore calls read again while there is no store, if the command follows one.
func (r *replay) awaitStore(cmd *cobra.Command, follows bool, read func() error) error {
	for first := true; ; first = false {
		err := read()
		if !follows || ops.Code(err) != ops.NoStore {
			return err
		}
		if first {
			r.Warnf("%v; waiting for it", err)
		}
		if !clock.Sleep(cmd.Context(), storePoll) {
			return cmd.Context().Err()
		}
	}
}

func (r *replay) printEvents(ctx context.Context, log source, query views.EventQuery) error {
	err := r.write(func(p *page) error {
		for event, err := range log.Events(ctx, ops.EventsRequest{Caller: r.Caller(), EventQuery: query}) {
			err = cmp.Or(err, p.err)
			if err != nil {
				return err
			}
			if r.json {
				p.json("", event, "\n")
			} else {
				printEvent(p, event, query.Thread == "")
			}
			if query.Follow {
				p.flush()
			}
		}
		return nil
	})
	if err == nil && log.file != nil {
		return log.file.Intact()
	}
	return err
}

func printEvent(p *page, e *views.Event, withThread bool) {
	at, thread, text := e.Time, "", ""
	if withThread {
		thread = cmp.Or(e.Thread, "(key "+string(e.Key)+")") + "  "
	}
	switch {
	case e.Record != nil:
		at, text = e.Record.Time, describeRecord(e.Record)+describeImport(e.Importer())
	case e.Output != nil:
		text = strings.TrimSpace(cmp.Or(e.Node, e.Output.Node) + " " + describeOutput(e.Output))
	default:
		text = fmt.Sprintf("%q", abridge(string(e.Data), briefBytes))
	}
	if e.Ignored != "" {
		text = fmt.Sprintf("ignored, %s (%s): %s", e.Ignored, abridge(e.Why, longBytes), text)
	} else if e.Pending {
		text += " (pending)"
	}
	when := at.Std().Format(time.DateOnly + " " + timeOfDay)
	p.line("%6d  %s  %s  %s%-9s  %s", e.Seq, when, short(e.Digest), thread, e.Type(), text)
}

func describeImport(by *views.Importer) string {
	if by == nil {
		return ""
	}
	return "; imported " + stamp(by.Time) + byWhom(by.Actor, by.Reason)
}

func describeOutput(w *events.Write) (text string) {
	switch {
	case w.Error != nil:
		return "fails: " + describeError(w.Error, briefBytes)
	case w.Interrupt.Present:
		return "asks " + preview(w.Interrupt.Value, briefBytes)
	case w.Pauses():
		return "stops, with " + cli.Plural(len(w.Interrupts), "question")
	case w.Result.Present:
		text = "returns " + preview(w.Result.Value, briefBytes)
	case w.UpdateRef != "":
		text = "the blob " + preview(w.UpdateRef, briefBytes)
	case w.Updates != nil:
		text = cli.Plural(len(w.Updates), "update") + " of its subgraph"
	default:
		text = preview(w.Update, briefBytes)
	}
	if len(w.Goto) > 0 {
		text += " goto " + describeTargets(w.Goto)
	}
	if len(w.Calls) > 0 {
		text += " calls " + describeTargets(w.Calls)
	}
	return text
}

func describeTargets(targets events.Targets) string { return describeNext(views.NodesOf(targets)) }

func describeRecord(r *events.Record) string {
	facts := []string{fmt.Sprintf("step %d", r.Step)}
	if r.Source != "" && r.Source != events.SourceLoop {
		facts = append(facts, string(r.Source))
	}
	count := func(n int, noun string) {
		if n > 0 {
			facts = append(facts, cli.Plural(n, noun))
		}
	}
	count(len(r.Writes), "write")
	count(len(r.Won), "winner")
	count(len(r.Abandoned), "abandoned task")
	count(len(r.Failures), "failure")
	count(len(r.Asks), "question")
	count(len(r.Answers), "answer")
	if len(r.Next) > 0 {
		facts = append(facts, "next "+describeTargets(r.Next))
	}
	if r.Override {
		facts = append(facts, "override")
	}
	facts = append(facts, string(r.Status))
	return strings.Join(facts, ", ") + ";" + cmp.Or(byWhom(r.Actor, r.Reason), " by nobody named")
}
