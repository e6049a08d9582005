package sqlite

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"

	driver "modernc.org/sqlite"
	lib "modernc.org/sqlite/lib"

	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/internal/index"
)

// valueBytes is about what a value of a result takes in memory, without its text.
const valueBytes = 32

var errLargeResult = errors.New("the result is too large")

func (x *sqliteIndex) Select(ctx context.Context, query string, args ...any) (*index.Result, error) {
	return x.ask(ctx, func(db *database) (*index.Result, error) { return db.query(ctx, math.MaxInt, query, args) })
}

func (x *sqliteIndex) Query(ctx context.Context, statement string) (*index.Result, error) {
	statement, err := oneQuery(statement)
	if err != nil {
		return nil, err
	}
	return x.askGuarded(ctx, statement)
}

func (x *sqliteIndex) Where(ctx context.Context, condition string, among ...string) ([]string, error) {
	if err := checkCondition(condition); err != nil {
		return nil, err
	}
	query := fmt.Sprintf("SELECT thread FROM threads WHERE (%s\n)", condition) // it may end in a comment
	var args []any
	if len(among) > 0 {
		ids, err := events.Marshal(among)
		if err != nil {
			return nil, err
		}
		query, args = query+" AND thread IN (SELECT value FROM json_each(?))", []any{string(ids)}
	}
	result, err := x.askGuarded(ctx, query, args...)
	if err != nil {
		return nil, err
	}
	ids := make([]string, len(result.Rows))
	for i, row := range result.Rows {
		ids[i], _ = row[0].(string)
	}
	slices.Sort(ids) // with ORDER BY, SQLite would pick a slower plan
	return ids, nil
}

// query reads a whole result of at most so many bytes, so that damage shows before any of it is used.
func (db *database) query(ctx context.Context, room int, query string, args []any) (_ *index.Result, err error) {
	defer func() { err = classify(err) }()
	rows, err := db.conn.QueryContext(ctx, query, args...)
	if err != nil {
		return nil, err
	}
	defer rows.Close()
	result := new(index.Result)
	result.Columns, err = rows.Columns()
	if err != nil {
		return nil, err
	}
	into := make([]any, len(result.Columns))
	for rows.Next() {
		row := make([]any, len(into))
		for i := range row {
			into[i] = &row[i]
		}
		if err := rows.Scan(into...); err != nil {
			return nil, err
		}
		room -= sizeOf(row)
		if room < 0 {
			return nil, errLargeResult
		}
		result.Rows = append(result.Rows, row)
	}
	return result, rows.Err()
}

func sizeOf(row []any) int {
	size := (len(row) + 1) * valueBytes
	for _, value := range row {
		switch value := value.(type) {
		case string:
			size += len(value)
		case []byte:
			size += len(value)
		}
	}
	return size
}

// classify marks the errors of a query that are the database's fault.
func classify(err error) error {
	switch codeOf(err) {
	case lib.SQLITE_CORRUPT, lib.SQLITE_NOTADB, lib.SQLITE_IOERR, lib.SQLITE_CANTOPEN, lib.SQLITE_BUSY:
		return faulty(err)
	}
	return err
}

// codeOf is SQLite's primary result code, or 0 for an error that is not SQLite's.
func codeOf(err error) int {
	if failure, is := errors.AsType[*driver.Error](err); is {
		return failure.Code() & 0xff
	}
	return 0
}
