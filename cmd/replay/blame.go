package main

import (
	"context"
	"fmt"
	"strconv"
	"strings"

	"github.com/foldgraph/foldgraph/internal/views"
	"github.com/spf13/cobra"
)

func (r *replay) blameCommand() *cobra.Command {
	return r.reading(&cobra.Command{
		Use:   "blame THREAD FIELD",
		Short: "Show each write that made a field's value",
		Long: `Shows the writes that have a part in the field's present value, oldest first.
It leaves out those that were replaced, overwritten, outdone or rewound.`,
		Example: `  replay blame t1 results
  replay blame t1 summary --json`,
		Args: threadAnd("FIELD"),
		RunE: func(cmd *cobra.Command, args []string) error {
			field := args[len(args)-1]
			named := args[:len(args)-1]
			return r.readThread(cmd, named, func(ctx context.Context, log source, thread string) error {
				causes, err := log.Blame(ctx, r.Thread(thread), field)
				if err != nil {
					return err
				}
				if r.json {
					return r.Print(causes)
				}
				return r.write(func(p *page) error {
					printCauses(p, field, causes)
					return nil
				})
			})
		},
	})
}

func printCauses(p *page, field string, causes []views.Cause) {
	if len(causes) == 0 {
		p.line("No write has a part in %s: it is absent, or has its starting value.", field)
		return
	}
	rows := [][]string{{"STEP", "TIME", "BY", "TASK", "WROTE"}}
	for _, c := range causes {
		by, wrote := c.Node, preview(c.Value, briefBytes)
		switch {
		case c.Decision.Kind != "":
			by = describeDecision(c.Decision)
		case c.Signal != "":
			by += ", signalled" + byWhom(c.Actor, c.Reason)
		case c.AnsweredBy != "":
			by += ", answered" + byWhom(strings.Join(c.Answerers, " and "), "")
		}
		if c.Overwrite {
			wrote = "Overwrite(" + wrote + ")"
		}
		if c.RestoredAt != 0 {
			wrote += fmt.Sprintf(" (as restored by the rewind at step %d)", c.RestoredAt)
		}
		rows = append(rows, []string{strconv.Itoa(c.Step), stamp(c.Time), by, c.Task, wrote})
	}
	p.table(rows)
}
