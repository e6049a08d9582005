package index

import (
	"context"
	"fmt"

	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/fold"
	"github.com/foldgraph/foldgraph/internal/views"
)

// Calls has a row for each start and resume of a run, which LangGraph's API names a run. A call's
// first stop is its last. An edit has a row only once it is cancelled, and that has no record.
var Calls = &Table{Name: "calls", Key: []string{"thread", "call"}, Columns: []Column{
	{Name: "thread"},
	{Name: "call"},
	{Name: "record", Type: Integer, Once: true}, // the index of its first
	{Name: "graph", Once: true},
	{Name: "metadata", Type: JSON, Once: true},
	{Name: "created_at", Type: Time, Once: true},
	{Name: "started_at", Type: Time, Once: true},
	{Name: "ended_at", Type: Time, Once: true},
	{Name: "ended_as", Once: true}, // a status
}}

func appendCalls(rows []Row, id string, e fold.Effects) []Row {
	r := e.Record
	for _, change := range e.Runs {
		switch change.Event {
		case fold.RunQueued, fold.RunStarted, fold.RunResumed:
			var started, metadata any
			if change.Event != fold.RunQueued {
				started = instant(r.Time)
			}
			if change.Metadata != nil {
				data, _ := events.Marshal(change.Metadata) // it was read from JSON
				metadata = string(data)
			}
			rows = append(rows, Row{id, change.Call, int64(r.Index), text(r.Graph), metadata, r.Time, started, nil, nil})
		case fold.RunStopped, fold.RunDropped, fold.RunWithdrawn:
			rows = append(rows, Row{id, change.Call, nil, nil, nil, nil, nil, r.Time, string(change.Status)})
		}
	}
	return rows
}

// CallsOn is [views.Log.CallsOn] from an index, without the cursors. It reports false
// if the index has no such thread, or one that is damaged.
func CallsOn(ctx context.Context, ix Index, thread string, page views.CallPage) (_ []*views.Call, known bool, _ error) {
	const status = "coalesce(ended_as, iif(started_at IS NULL, '', 'running'))"
	where := new(conditions)
	where.add("thread = ? AND record IS NOT NULL", thread)
	if page.Statuses != nil {
		statuses, _ := events.Marshal(page.Statuses) // they are plain words
		where.add(status+" IN (SELECT value FROM json_each(?))", string(statuses))
	}
	found, err := ix.Select(ctx, fmt.Sprintf(`SELECT call, graph, %s, started_at IS NOT NULL, created_at, ended_at,
		metadata, record FROM calls WHERE %s ORDER BY record DESC LIMIT %d OFFSET %d`,
		status, where, page.Limit, page.Offset), where.args...)
	if err != nil {
		return nil, false, err
	}
	last, err := ix.Select(ctx, "SELECT updated_at FROM threads WHERE thread = ? AND damage IS NULL", thread)
	if err != nil || len(last.Rows) == 0 {
		return nil, false, err
	}
	updated := (&rowReader{values: last.Rows[0]}).time()
	calls := make([]*views.Call, len(found.Rows))
	for i, values := range found.Rows {
		row := rowReader{values: values}
		call := &views.Call{
			Thread: thread, ID: row.text(), Graph: row.text(), Status: events.Status(row.text()),
			Started: row.integer() == 1, Created: row.time(), Updated: row.time(), Metadata: readJSON[map[string]any](&row),
		}
		switch call.Status {
		case "":
			call.Updated = call.Created
		case events.Running:
			call.Updated = updated
		}
		if row.err != nil {
			return nil, false, row.err
		}
		calls[i] = call
	}
	return calls, true, nil
}
