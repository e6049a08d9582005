package postgres

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/foldgraph/foldgraph/internal/leaf/refusal"
)

const (
	connectTimeout = 10 * time.Second
	closeTimeout   = time.Second
)

// parseURL never quotes the URL, and refuses one in which a part of a password
// could be taken for a host or a database, which errors name.
func parseURL(url string) (*pgx.ConnConfig, error) {
	const form = "postgres://USER:PASSWORD@HOST:PORT/DATABASE"
	scheme, rest, _ := strings.Cut(url, "://")
	if scheme != "postgres" && scheme != "postgresql" {
		return nil, refusal.WrongCall("the URL of PostgreSQL must have the form %s", form)
	}
	if at := strings.LastIndexByte(rest, '@'); at >= 0 && strings.ContainsAny(rest[:at], "@/?") {
		return nil, refusal.WrongCall("the URL of PostgreSQL is ambiguous; " +
			"in a password or a parameter, write @ as %%40, / as %%2F and ? as %%3F")
	}
	config, err := pgx.ParseConfig(url)
	if err != nil {
		return nil, refusal.WrongCall("the URL of PostgreSQL cannot be used; check its form, %s, "+
			"its parameters and the files that they name, and write %% as %%25", form)
	}
	if config.ConnectTimeout == 0 {
		config.ConnectTimeout = connectTimeout
	}
	if config.RuntimeParams["application_name"] == "" {
		config.RuntimeParams["application_name"] = "foldgraph"
	}
	config.RuntimeParams["client_encoding"] = "UTF8"
	return config, nil
}

// use runs op on the connection. After a failure the next call makes a new one, and checks the tables again.
func (db *Database) use(ctx context.Context, op func() error) error {
	err := db.connect(ctx)
	if err == nil {
		err = op()
	}
	if err != nil {
		db.Close()
		return fmt.Errorf("PostgreSQL: %w", err)
	}
	return nil
}

func (db *Database) connect(ctx context.Context) (err error) {
	if db.conn != nil {
		return nil
	}
	db.conn, err = pgx.ConnectConfig(ctx, db.config)
	if err != nil {
		return err
	}
	if encoding := db.conn.PgConn().ParameterStatus("server_encoding"); encoding != "UTF8" {
		return refusal.Refused("the database has the encoding %s, which cannot hold all text; "+
			"create one with ENCODING 'UTF8'", encoding)
	}
	return db.transaction(ctx, func(tx pgx.Tx) error { return db.prepare(ctx, tx) })
}

// transaction has the server end one that this process has stalled in, since its locks hold up other projectors.
func (db *Database) transaction(ctx context.Context, run func(pgx.Tx) error) error {
	const begin = "BEGIN ISOLATION LEVEL READ COMMITTED; SET LOCAL idle_in_transaction_session_timeout = '30s'"
	return pgx.BeginTxFunc(ctx, db.conn, pgx.TxOptions{BeginQuery: begin}, run)
}

// Close ends the connection, if there is one.
func (db *Database) Close() {
	if db.conn == nil {
		return
	}
	ctx, cancel := context.WithTimeout(context.Background(), closeTimeout)
	defer cancel()
	_ = db.conn.Close(ctx) // the server rolls back what is left
	db.conn = nil
}
