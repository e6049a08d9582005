// Package postgres keeps a copy of the index's tables in PostgreSQL. The rows and their
// cursor are committed together, by compare-and-set, so any number of processes may do that at once.
package postgres

import (
	"context"
	"strings"

	"github.com/jackc/pgx/v5"
	"go.uber.org/zap"

	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/internal/feed"
	"github.com/foldgraph/foldgraph/internal/index"
	"github.com/foldgraph/foldgraph/internal/leaf/refusal"
)

// maxName is the length in bytes at which PostgreSQL cuts a name.
const maxName = 63

// Database is an [index.Database]. It connects when it is used, and again after
// a failure. It is not safe for concurrent use.
type Database struct {
	config *pgx.ConnConfig
	schema string
	logger *zap.Logger

	conn    *pgx.Conn   // nil until it is needed
	written feed.Cursor // the last that it has stored
}

// New returns the tables in a schema, which by default is the first of the search path.
// No error of this package holds the URL's password.
func New(url, schema string, logger *zap.Logger) (*Database, error) {
	config, err := parseURL(url)
	if err != nil {
		return nil, err
	}
	if len(schema) > maxName {
		return nil, refusal.WrongCall("the name of a schema has at most %d bytes", maxName)
	}
	return &Database{config: config, schema: schema, logger: logger}, nil
}

// Cursor is the place in the log that the rows are of.
func (db *Database) Cursor(ctx context.Context) (feed.Cursor, error) {
	var cursor string
	err := db.use(ctx, func() error {
		query := "SELECT cursor FROM " + db.name(positionTable) + " WHERE version = $1"
		return db.conn.QueryRow(ctx, query, index.Schema).Scan(&cursor)
	})
	return feed.Cursor(cursor), err
}

// Apply makes a batch's changes and moves the cursor, in one transaction.
func (db *Database) Apply(ctx context.Context, from, to feed.Cursor, batch *index.Batch) error {
	if batch.Restart && db.written != "" && db.written != from { // or each would undo the other for ever
		return refusal.Refused("another process has copied a different store to the schema %q; "+
			"give each store its own, with --schema", db.schema)
	}
	changes, err := batch.Changes()
	if err != nil {
		return err
	}
	moved := false
	apply := func(tx pgx.Tx) error {
		move := "UPDATE " + db.name(positionTable) + " SET cursor = $1, copied_at = now() " +
			"WHERE cursor = $2 AND version = $3"
		tag, err := tx.Exec(ctx, move, string(to), string(from), index.Schema)
		moved = tag.RowsAffected() > 0
		if err != nil || !moved {
			return err
		}
		return tx.SendBatch(ctx, db.statements(batch.Restart, changes)).Close()
	}
	if err := db.use(ctx, func() error { return db.transaction(ctx, apply) }); err != nil {
		return err
	}
	if !moved {
		return index.ErrMoved
	}
	if batch.Restart {
		db.logger.Warn("the rows in PostgreSQL were of another store, or of this one before a restore or a repair; " +
			"they are made again")
	}
	db.written = to
	return nil
}

func (db *Database) statements(restart bool, changes []*index.Change) *pgx.Batch {
	var touched, cleared []string
	for _, change := range changes {
		touched = append(touched, cleanText(change.Thread))
		if change.Clear {
			cleared = append(cleared, cleanText(change.Thread))
		}
	}
	statements := new(pgx.Batch)
	for _, table := range index.Tables {
		name, gone := db.name(table.Name), cleared
		if table.Replaced {
			gone = touched
		}
		if restart {
			statements.Queue("DELETE FROM " + name) // TRUNCATE would wait for every reader
		} else if len(gone) > 0 {
			statements.Queue("DELETE FROM "+name+" WHERE thread = ANY($1)", gone)
		}
		put := table.Put(name, "$")
		for _, change := range changes {
			for _, row := range change.Rows[table] {
				statements.Queue(put, arguments(table, row)...)
			}
		}
	}
	return statements
}

// PostgreSQL cannot store NUL, so it becomes U+2400, its symbol. That symbol itself gets
// U+241B before it, as does U+241B, so that no two threads come to have one ID.
var (
	symbols  = []string{"\u2400", "\u241b\u2400", "\u241b", "\u241b\u241b"}
	textNULs = strings.NewReplacer(append(symbols, "\x00", "\u2400")...)
	// An escaped backslash is matched too, so that what follows it is not taken for an escape.
	jsonNULs = strings.NewReplacer(append(symbols, `\u0000`, "\u2400", `\\`, `\\`)...)
)

func cleanText(text string) string { return textNULs.Replace(strings.ToValidUTF8(text, "\ufffd")) }

func arguments(table *index.Table, row index.Row) []any {
	values := make([]any, len(row))
	for i, value := range row {
		switch value := value.(type) {
		case events.Time:
			values[i] = value.Std()
		case string:
			if table.Columns[i].Type == index.JSON {
				values[i] = jsonNULs.Replace(value)
			} else {
				values[i] = cleanText(value)
			}
		default:
			values[i] = value
		}
	}
	return values
}
