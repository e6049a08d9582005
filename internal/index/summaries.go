package index

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/internal/views"
)

// conditions are those of one of our queries on the table threads, all of which must hold.
type conditions struct {
	sql  []string
	args []any
}

func (c *conditions) add(sql string, args ...any) {
	c.sql, c.args = append(c.sql, "("+sql+")"), append(c.args, args...)
}

func (c *conditions) String() string { return strings.Join(c.sql, " AND ") }

func conditionsOf(filter views.Filter) (*conditions, error) {
	c := new(conditions)
	c.add("status IS NOT NULL") // or not even its last record can be read
	if len(filter.Threads) > 0 {
		ids, err := events.Marshal(filter.Threads)
		if err != nil {
			return nil, err
		}
		c.add("thread IN (SELECT value FROM json_each(?))", string(ids))
	}
	if filter.Status != "" {
		c.add("status = ?", string(filter.Status))
	}
	if filter.Graph != "" {
		c.add("graph = ?", filter.Graph)
	}
	if filter.Idle != 0 {
		c.add("updated_at <= ?", events.TimeOf(time.Now().Add(-filter.Idle)).String())
	}
	if filter.TopLevel {
		c.add("parent IS NULL")
	}
	return c, nil
}

// Summaries is [views.Log.Threads] from an index, which has no deleted thread. The latest come first.
func Summaries(ctx context.Context, ix Index, filter views.Filter) ([]views.Summary, error) {
	where, err := conditionsOf(filter)
	if err != nil {
		return nil, err
	}
	return summariesWhere(ctx, ix, where, latest)
}

// Asking lists the threads, but not subgraphs, that wait for an answer.
func Asking(ctx context.Context, ix Index) ([]views.Summary, error) {
	where := new(conditions)
	where.add("parent IS NULL AND thread IN (SELECT thread FROM waits WHERE kind = ?)", question)
	return summariesWhere(ctx, ix, where, latest)
}

// ForksOf lists the threads that were forked from one, the latest first, each with the step that it was made at.
// It leaves out the forks of an earlier thread with that ID.
func ForksOf(ctx context.Context, ix Index, thread string) (forks []events.Place, _ error) {
	found, err := ix.Select(ctx, `SELECT thread, forked_at_step FROM threads
		WHERE forked_from = ?1 AND parent IS NULL AND created_at >= (SELECT created_at FROM threads WHERE thread = ?1)
		ORDER BY updated_at DESC, thread`, thread)
	if err != nil {
		return nil, err
	}
	for _, values := range found.Rows {
		row := rowReader{values: values}
		forks = append(forks, events.Place{Thread: row.text(), Step: row.integer()})
	}
	return forks, nil
}

const latest = "updated_at DESC, thread"

func summariesWhere(ctx context.Context, ix Index, where *conditions, order string) ([]views.Summary, error) {
	found, err := ix.Select(ctx, fmt.Sprintf(`
		SELECT thread, parent, user_name, graph, status, step, head, queued, updated_at, actor, waiting
		FROM threads WHERE %s ORDER BY %s`, where, order), where.args...)
	if err != nil {
		return nil, err
	}
	all := make([]views.Summary, len(found.Rows))
	for i, values := range found.Rows {
		row := rowReader{values: values}
		all[i] = views.Summary{
			Thread: row.text(), Owner: row.text(), User: row.text(), Graph: row.text(), Status: events.Status(row.text()),
			Step: row.integer(), Head: events.Digest(row.text()), Queued: row.integer(), LastActivity: row.time(),
			Actor: row.text(),
		}
		all[i].Waiting = readJSON[[]events.Wait](&row)
		if row.err != nil {
			return nil, row.err
		}
	}
	return all, nil
}

// rowReader takes a row's values in order. NULL gives the zero value.
type rowReader struct {
	values []any
	err    error
}

func (r *rowReader) next() (value any) {
	value, r.values = r.values[0], r.values[1:]
	return value
}

func (r *rowReader) text() string {
	text, _ := r.next().(string)
	return text
}

func (r *rowReader) integer() int {
	n, _ := r.next().(int64)
	return int(n)
}

func (r *rowReader) time() (t events.Time) {
	if text := r.text(); text != "" {
		r.err = errors.Join(r.err, t.UnmarshalText([]byte(text)))
	}
	return t
}

func readJSON[T any](r *rowReader) (value T) {
	if text := r.text(); text != "" {
		r.err = errors.Join(r.err, events.Unmarshal([]byte(text), &value))
	}
	return value
}
