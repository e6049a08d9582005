package postgres

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"

	"github.com/foldgraph/foldgraph/internal/index"
	"github.com/foldgraph/foldgraph/internal/leaf/refusal"
)

const (
	// positionTable has one row. Where it exists, the tables beside it are ours.
	positionTable = "foldgraph_position"
	// prepareLock is the key of the advisory lock under which tables are made.
	prepareLock = 0x666f6c64

	codeHasDependents = "2BP01"
)

var types = map[index.Type]string{
	index.Text: "text", index.Integer: "bigint", index.Time: "timestamptz", index.JSON: "jsonb",
}

func (db *Database) name(table string) string { return pgx.Identifier{db.schema, table}.Sanitize() }

func tableNames() (names []string) {
	for _, table := range index.Tables {
		names = append(names, table.Name)
	}
	return names
}

// prepare makes the tables anew, unless they are all there and of this version.
func (db *Database) prepare(ctx context.Context, tx pgx.Tx) error {
	if _, err := tx.Exec(ctx, "SELECT pg_advisory_xact_lock($1)", prepareLock); err != nil {
		return err
	}
	if err := db.ensureSchema(ctx, tx); err != nil {
		return err
	}
	all := append(tableNames(), positionTable)
	rows, _ := tx.Query(ctx, `SELECT relname::text FROM pg_class JOIN pg_namespace n ON n.oid = relnamespace
		WHERE nspname = $1 AND relname = ANY($2) ORDER BY 1`, db.schema, all) // the rows have its error
	found, err := pgx.CollectRows(rows, pgx.RowTo[string])
	switch {
	case err != nil:
		return err
	case len(found) == 0:
		return db.create(ctx, tx)
	case !slices.Contains(found, positionTable):
		return refusal.Refused("the schema %q already has %s, which foldgraph did not make; "+
			"name another with --schema", db.schema, strings.Join(found, " and "))
	}
	var version int
	err = tx.QueryRow(ctx, "SELECT coalesce(max(version), 0) FROM "+db.name(positionTable)).Scan(&version)
	switch {
	case err != nil:
		return err
	case version > index.Schema:
		return refusal.Refused("a later release of foldgraph keeps the tables in the schema %q; "+
			"upgrade, or name another with --schema", db.schema)
	case version == index.Schema && len(found) == len(all):
		return nil
	}
	db.logger.Warn("the tables in PostgreSQL are incomplete or of an earlier release, and are made again")
	if err := db.drop(ctx, tx, found); err != nil {
		return err
	}
	return db.create(ctx, tx)
}

// ensureSchema looks first, since creating one needs a privilege even if it exists.
func (db *Database) ensureSchema(ctx context.Context, tx pgx.Tx) error {
	if db.schema == "" {
		return tx.QueryRow(ctx, "SELECT coalesce(current_schema(), 'public')").Scan(&db.schema)
	}
	var exists bool
	err := tx.QueryRow(ctx, "SELECT EXISTS (SELECT FROM pg_namespace WHERE nspname = $1)", db.schema).Scan(&exists)
	if err != nil || exists {
		return err
	}
	_, err = tx.Exec(ctx, "CREATE SCHEMA "+pgx.Identifier{db.schema}.Sanitize())
	return err
}

// drop takes the position first, as [Database.Apply] does, and leaves it to their owners to drop views.
func (db *Database) drop(ctx context.Context, tx pgx.Tx, tables []string) error {
	names := []string{db.name(positionTable)}
	for _, table := range tables {
		names = append(names, db.name(table))
	}
	_, err := tx.Exec(ctx, "DROP TABLE "+strings.Join(names, ", "))
	if failure, ok := errors.AsType[*pgconn.PgError](err); ok && failure.Code == codeHasDependents {
		return refusal.Refused("the tables must be made again, and %s; drop that, or name another schema with --schema",
			strings.ReplaceAll(failure.Detail, "\n", ", "))
	}
	return err
}

func (db *Database) create(ctx context.Context, tx pgx.Tx) error {
	position := db.name(positionTable)
	statements := []string{
		"CREATE TABLE " + position + " (version integer PRIMARY KEY, cursor text NOT NULL, copied_at timestamptz)",
		fmt.Sprintf("INSERT INTO %s VALUES (%d, '')", position, index.Schema),
	}
	for _, table := range index.Tables {
		statements = append(statements, "CREATE TABLE "+db.name(table.Name)+" ("+table.Definition(types)+")")
	}
	_, err := tx.Exec(ctx, strings.Join(statements, ";\n"))
	return err
}
