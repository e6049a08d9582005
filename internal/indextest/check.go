package indextest

import (
	"fmt"
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/internal/index"
	"github.com/foldgraph/foldgraph/internal/logtest"
	"github.com/foldgraph/foldgraph/streams"
)

// Check compares a database with a fold of each thread from its first event. read catches up, and returns a table's
// rows in any order, with the columns of [index.Table.Names]. A time may be text. If the log changes meanwhile, Check
// starts again. adapt, unless it is nil, changes a value as the database does when it stores it.
func Check(t testing.TB, store *streams.Store, read func(*index.Table) [][]any, adapt func(index.Column, any) any) {
	t.Helper()
	for {
		before := logtest.Must(store.LogEnd(t.Context()))(t)
		got, want := map[string][]string{}, map[string][]string{}
		for _, table := range index.Tables {
			got[table.Name] = lines(t, table, read(table), nil)
		}
		batch, err := index.Fold(t.Context(), store)
		if !slices.Equal(before, logtest.Must(store.LogEnd(t.Context()))(t)) {
			continue
		}
		logtest.Check(t, err)
		changes := logtest.Must(batch.Changes())(t)
		for _, table := range index.Tables {
			want[table.Name] = lines(t, table, stored(table, changes), adapt)
		}
		if diff := cmp.Diff(want, got); diff != "" {
			t.Fatalf("the tables differ from a fresh fold (-want +got):\n%s", diff)
		}
		return
	}
}

// stored is what [index.Table.Put] leaves of the changes' rows.
func stored(table *index.Table, changes []*index.Change) (rows [][]any) {
	places := map[string]int{}
	for _, change := range changes {
		for _, row := range change.Rows[table] {
			key := ""
			for i, column := range table.Columns {
				if slices.Contains(table.Key, column.Name) {
					key += fmt.Sprintf("%#v,", row[i])
				}
			}
			if _, known := places[key]; !known {
				places[key], rows = len(rows), append(rows, make([]any, len(row)))
			}
			for i, column := range table.Columns {
				if earlier := rows[places[key]]; !column.Once || earlier[i] == nil {
					earlier[i] = row[i]
				}
			}
		}
	}
	return rows
}

func lines(t testing.TB, table *index.Table, rows [][]any, adapt func(index.Column, any) any) (all []string) {
	for _, row := range rows {
		line := ""
		for i, column := range table.Columns {
			value := row[i]
			if adapt != nil && value != nil {
				value = adapt(column, value)
			}
			if text, isText := value.(string); isText && column.Type == index.JSON {
				value = logtest.Must(events.ParseValue([]byte(text)))(t)
			}
			if instant, isTime := value.(events.Time); isTime {
				value = instant.String()
			}
			line += column.Name + "=" + logtest.Encoded(t, value) + " "
		}
		all = append(all, line)
	}
	slices.Sort(all)
	return all
}
