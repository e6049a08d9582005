package main

import (
	"bufio"
	"cmp"
	"fmt"
	"iter"
	"strings"
	"time"

	"github.com/foldgraph/foldgraph/internal/cli"
)

const (
	flushEvery = 100 * time.Millisecond
	// widestColumn keeps one long cell from widening all the rows.
	widestColumn = 40
)

// page is standard output. Every line of text passes through [cli.Safe] here, so
// no command has to remember which words are a user's.
type page struct {
	out     *bufio.Writer
	flushed time.Time
	err     error
}

// write calls fill with a page, and then flushes it.
func (r *replay) write(fill func(*page) error) error {
	p := &page{out: bufio.NewWriterSize(r.Stdout, 64<<10)}
	err := fill(p)
	p.flush()
	return cmp.Or(err, p.err)
}

func (p *page) flush() {
	p.err, p.flushed = cmp.Or(p.err, p.out.Flush()), time.Now()
}

func (p *page) raw(text []byte) {
	_, err := p.out.Write(text)
	p.err = cmp.Or(p.err, err)
	if time.Since(p.flushed) > flushEvery {
		p.flush()
	}
}

func (p *page) line(format string, args ...any) {
	p.raw([]byte(strings.TrimRight(cli.Safe(fmt.Sprintf(format, args...)), " ") + "\n"))
}

func (p *page) json(before string, v any, after string) {
	text, err := cli.JSON(v)
	p.err = cmp.Or(p.err, err)
	if err == nil {
		p.raw(append(append([]byte(before), text...), after...))
	}
}

// array streams one JSON array, an item a line. After an error it is left
// unclosed, so that no program takes a part for the whole.
func array[T any](p *page, items iter.Seq2[T, error]) error {
	separator, end := "[\n", "[]\n"
	for item, err := range items {
		err = cmp.Or(err, p.err)
		if err != nil {
			return err
		}
		p.json(separator, item, "")
		separator, end = ",\n", "\n]\n"
	}
	p.raw([]byte(end))
	return nil
}

// table aligns rows by the widest cells that it has been shown.
type table struct{ widths []int }

func (t *table) fit(cells []string) {
	for i, cell := range cells {
		if i == len(t.widths) {
			t.widths = append(t.widths, 0)
		}
		t.widths[i] = max(t.widths[i], min(cli.Columns(cli.Safe(cell)), widestColumn))
	}
}

func (t *table) print(p *page, cells []string) {
	var row strings.Builder
	for i, cell := range cells {
		cell = cli.Safe(cell)
		row.WriteString(cell)
		row.WriteString(strings.Repeat(" ", max(t.widths[i]-cli.Columns(cell), 0)+2))
	}
	p.line("%s", row.String())
}

func (p *page) table(rows [][]string) {
	var t table
	for _, row := range rows {
		t.fit(row)
	}
	for _, row := range rows {
		t.print(p, row)
	}
}
