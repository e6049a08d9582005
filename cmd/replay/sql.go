package main

import (
	"bufio"
	"context"
	"encoding/hex"
	"fmt"
	"io"
	"math"
	"slices"
	"strings"
	"unicode"

	"github.com/spf13/cobra"

	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/internal/cli"
	"github.com/foldgraph/foldgraph/internal/index"
	"github.com/foldgraph/foldgraph/internal/index/sqlite"
	"github.com/foldgraph/foldgraph/internal/leaf/refusal"
	"github.com/foldgraph/foldgraph/internal/ops"
)

func (r *replay) sqlCommand() *cobra.Command {
	var asCSV bool
	cmd := &cobra.Command{
		Use:   "sql QUERY [--csv]",
		Short: "Ask a question about all threads, in SQL",
		Long: `Runs one SELECT, in SQLite's dialect, on the tables below. It sees every call that
had returned. It starts from the index that engine serve keeps, and without one it
reads the whole log.

` + describeTables() + `
state is JSON of the fields of up to 1 KiB, and large_fields lists the others.

It prints a table. --json prints a list of objects, and --csv a file for a
spreadsheet, where ' is put before any text that would be read as a formula.`,
		Example: `  replay sql "SELECT node, avg(ms) FROM tasks GROUP BY node"
  replay sql "SELECT thread FROM threads WHERE state->>'amount' > 50000" --json
  replay sql "SELECT * FROM decisions" --csv > decisions.csv`,
		Args:              cli.Args("QUERY"),
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(cmd *cobra.Command, args []string) error {
			switch {
			case asCSV && r.json:
				return refusal.WrongCall("--csv and --json are two formats; give one of them")
			case r.SQLTimeout <= 0:
				return refusal.WrongCall("--timeout must be more than 0")
			}
			return r.read(cmd, needs{mayLackStore: true}, func(ctx context.Context, log source) error {
				rows, err := log.SQL(ctx, ops.SQLRequest{Caller: r.Caller(), Statement: args[0]})
				if err != nil {
					return err
				}
				return r.printRows(rows, asCSV)
			})
		},
	}
	cmd.Flags().BoolVar(&asCSV, "csv", false, "print CSV")
	cli.DurationVar(cmd.Flags(), &r.SQLTimeout, "timeout", sqlite.DefaultTimeout, "how long the query may run")
	return r.reading(cmd)
}

// describeTables lists each table's columns, five to a line.
func describeTables() string {
	var text strings.Builder
	for _, table := range index.Tables {
		label := table.Name
		for columns := range slices.Chunk(table.Columns, 5) {
			fmt.Fprintf(&text, "  %-10s", label)
			for _, column := range columns {
				text.WriteString(" " + column.Name)
			}
			text.WriteString("\n")
			label = ""
		}
	}
	return text.String()
}

func (r *replay) printRows(rows *ops.Rows, asCSV bool) error {
	for _, row := range rows.Rows {
		for i, value := range row {
			row[i] = printable(value)
		}
	}
	if asCSV {
		return writeCSV(r.Stdout, cells(rows, r.csvText))
	}
	return r.write(func(p *page) error {
		if r.json {
			return printObjects(p, rows)
		}
		p.table(cells(rows, func(text string) string { return text }))
		return nil
	})
}

// writeCSV quotes more than encoding/csv does. Spreadsheets also split at a semicolon or a tab,
// where a formula could then begin. And a row of one empty cell would be a blank line, which readers skip.
func writeCSV(out io.Writer, lines [][]string) error {
	buffer := bufio.NewWriter(out)
	for _, line := range lines {
		for i, cell := range line {
			if strings.ContainsAny(cell, "\",;\t\r\n") || cell != strings.TrimSpace(cell) || cell == "" && len(line) == 1 {
				line[i] = `"` + strings.ReplaceAll(cell, `"`, `""`) + `"`
			}
		}
		fmt.Fprintln(buffer, strings.Join(line, ",")) // Flush has its error
	}
	return buffer.Flush()
}

// printable turns the values that JSON cannot hold into text.
func printable(value any) any {
	switch value := value.(type) {
	case []byte:
		return hex.EncodeToString(value)
	case string:
		return strings.ToValidUTF8(value, "\uFFFD")
	case float64:
		if math.IsInf(value, 0) {
			return fmt.Sprint(value)
		}
	}
	return value
}

// cells is the header and the rows. Each text passes through escape, and NULL is empty.
func cells(rows *ops.Rows, escape func(string) string) [][]string {
	all := [][]string{nil}
	for _, name := range rows.Columns {
		all[0] = append(all[0], escape(name))
	}
	for _, row := range rows.Rows {
		line := make([]string, len(row))
		for i, value := range row {
			if text, isText := value.(string); isText {
				line[i] = escape(text)
			} else if value != nil {
				number, _ := events.AppendValue(nil, value) // it is finite
				line[i] = string(number)
			}
		}
		all = append(all, line)
	}
	return all
}

// csvText keeps a spreadsheet from running a text as a formula, and a terminal from acting on it.
func (r *replay) csvText(text string) string {
	visible := strings.TrimLeftFunc(text, func(c rune) bool { return unicode.IsSpace(c) || !unicode.IsPrint(c) })
	if strings.IndexAny(visible, "=+-@＝＋－＠") == 0 || strings.IndexAny(text, "\t\r\n") == 0 {
		text = "'" + text
	}
	if cli.IsTerminal(r.Stdout) {
		return cli.Safe(text)
	}
	return text
}

// printObjects keeps the order of the columns.
func printObjects(p *page, rows *ops.Rows) error {
	return array(p, func(yield func(any, error) bool) {
		for _, row := range rows.Rows {
			object := make(events.Members, len(row))
			for i, value := range row {
				object[i].Key, object[i].Value = rows.Columns[i], value
			}
			if !yield(object, nil) {
				return
			}
		}
	})
}
