package index

import (
	"cmp"
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/internal/views"
)

// Candidates is [views.Log.Candidates] from an index: the first limit of them, or with 0 all.
// SQL only narrows. It lets through every thread that the search admits, and perhaps others.
func Candidates(ctx context.Context, ix Index, s *views.Search, limit int) ([]views.Candidate, error) {
	where, err := narrow(s)
	if err != nil {
		return nil, err
	}
	metadata, values := "NULL", "NULL, NULL"
	if s.Metadata != nil {
		metadata = "metadata"
	}
	if s.Values != nil {
		values = "state, large_fields"
	}
	query := fmt.Sprintf(`SELECT thread, user_name, graph, status, queued, actor, damage IS NULL, %s, %s
		FROM threads WHERE %s ORDER BY %s LIMIT %d`, metadata, values, where, orderOf(s), cmp.Or(limit, -1))
	found, err := ix.Select(ctx, query, where.args...)
	if err != nil {
		return nil, err
	}
	all := make([]views.Candidate, len(found.Rows))
	for i, values := range found.Rows {
		c, row := &all[i], rowReader{values: values}
		c.Thread, c.User, c.Graph = row.text(), row.text(), row.text()
		c.Status, c.Queued, c.Actor = events.Status(row.text()), row.integer(), row.text()
		intact := row.integer() == 1
		c.Metadata, c.Values = readJSON[map[string]any](&row), readJSON[map[string]any](&row)
		c.Known = !slices.ContainsFunc(readJSON[[]string](&row), s.Values.Reads) && intact
		if row.err != nil {
			return nil, row.err
		}
	}
	return all, nil
}

// maxNarrowing is how many of a filter's conditions become SQL. SQLite refuses a thousand.
const maxNarrowing = 32

func narrow(s *views.Search) (*conditions, error) {
	where, err := conditionsOf(s.Filter())
	if err != nil {
		return nil, err
	}
	if s.User != "" {
		where.add("user_name = ?", s.User)
	}
	if s.Activity != "" {
		where.add(activitySQL()+" = ?", string(s.Activity))
	}
	for _, c := range s.Values[:min(len(s.Values), maxNarrowing)] {
		if test, operand := comparison("state", c); test != "" {
			where.add(test+" OR instr(large_fields, ?)", operand, `"`+c.Path[0]+`"`)
		}
	}
	for _, c := range s.Metadata[:min(len(s.Metadata), maxNarrowing)] {
		test, operand := comparison("metadata", c)
		switch {
		case test == "":
		case !slices.Contains(views.GraphKeys, c.Path[0]):
			where.add(test, operand)
		case c.Operator == "$eq":
			where.add("graph = ? ->> '$' OR graph IS NULL", operand)
		}
	}
	return where, nil
}

var (
	plainKey = regexp.MustCompile(`^[\w-]+$`)
	// None is strict, since SQLite may round two numbers to the same.
	sqlOperators = map[string]string{"$eq": "=", "$gt": ">=", "$gte": ">=", "$lt": "<=", "$lte": "<="}
)

// comparison returns SQL that holds wherever a condition on a column does, and its one argument.
// It is empty for a condition that SQL cannot narrow.
func comparison(column string, c events.Condition) (sql, operand string) {
	operator := sqlOperators[c.Operator]
	oddKey := slices.ContainsFunc(c.Path, func(key string) bool { return !plainKey.MatchString(key) })
	if operator == "" || len(c.Path) == 0 || oddKey {
		return "", ""
	}
	switch c.Operand.(type) {
	case string, bool, int64, float64:
		text, _ := events.AppendValue(nil, c.Operand) // a filter holds only JSON values
		// As JSON, the operand is converted just as the stored value is.
		return fmt.Sprintf(`%s ->> '$."%s"' %s ? ->> '$'`, column, strings.Join(c.Path, `"."`), operator), string(text)
	}
	return "", ""
}

// activitySQL is [views.ActivityOf].
func activitySQL() string {
	var cases strings.Builder
	for _, status := range views.Statuses {
		fmt.Fprintf(&cases, " WHEN '%s' THEN iif(queued > 0, '%s', '%s')",
			status, views.ActivityOf(status, 1), views.ActivityOf(status, 0))
	}
	return "CASE status" + cases.String() + " END"
}

func orderOf(s *views.Search) string {
	direction := " DESC"
	if s.Ascending {
		direction = " ASC"
	}
	key := "updated_at"
	switch s.SortBy {
	case views.ByID:
		return "thread" + direction
	case views.ByCreation:
		key = "created_at"
	case views.ByActivity:
		key = activitySQL()
	}
	return key + direction + ", thread" + direction
}

// Version is a definition of a graph.
type Version struct{ Graph, Version string }

// OpenThreads counts, for each definition that has any, the threads that are running, interrupted
// or failed, or have a run queued. A subgraph counts with its owner.
func OpenThreads(ctx context.Context, ix Index) (map[Version]int, error) {
	found, err := ix.Select(ctx, `SELECT graph, version, count(*) FROM threads
		WHERE parent IS NULL AND version IS NOT NULL AND `+activitySQL()+` <> ? GROUP BY 1, 2`, string(views.Idle))
	if err != nil {
		return nil, err
	}
	counts := map[Version]int{}
	for _, values := range found.Rows {
		row := rowReader{values: values}
		version := Version{row.text(), row.text()}
		counts[version] = row.integer()
	}
	return counts, nil
}
