package sqlite

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"time"

	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/internal/feed"
	"github.com/foldgraph/foldgraph/internal/index"
)

var errBeingRead = errors.New("another process is still reading it")

// database is one connection, and an [index.Database]. Its own statements are short, and take no context.
type database struct {
	pool       *sql.DB
	conn       *sql.Conn
	statements map[string]*sql.Stmt

	written    *file // the file that it writes, or nil
	hasErased  bool  // that may hold bytes of erased threads
	scrubbedAt time.Time
	layered    bool        // see [openToRead]
	base       feed.Cursor // of the file that it is layered on
}

func (db *database) close() error {
	for _, statement := range db.statements {
		_ = statement.Close() // the connection's close reports what matters
	}
	// The last connection to close moves the write-ahead log into the file.
	return errors.Join(db.willWrite(), db.conn.Close(), db.pool.Close())
}

func (db *database) script(statements string) error {
	_, err := db.conn.ExecContext(context.Background(), statements)
	return err
}

func (db *database) row(query string) *sql.Row {
	return db.conn.QueryRowContext(context.Background(), query)
}

func (db *database) exec(statement string, args ...any) error {
	_, err := db.change(statement, args...)
	return err
}

// change runs a statement, which stays prepared, and reports whether it changed a row.
func (db *database) change(statement string, args ...any) (changed bool, err error) {
	prepared := db.statements[statement]
	if prepared == nil {
		prepared, err = db.conn.PrepareContext(context.Background(), statement)
		if err != nil {
			return false, err
		}
		db.statements[statement] = prepared
	}
	result, err := prepared.Exec(args...)
	if err != nil {
		return false, err
	}
	rows, err := result.RowsAffected()
	return rows > 0, err
}

// Cursor also notes whether any process has left an erasure to finish.
func (db *database) Cursor(context.Context) (cursor feed.Cursor, _ error) {
	err := db.row("SELECT cursor, erased FROM main._position").Scan(&cursor, &db.hasErased)
	return cursor, faulty(err)
}

func (db *database) Apply(_ context.Context, from, to feed.Cursor, batch *index.Batch) error {
	if batch.Restart && db.layered {
		return faulty(errors.New("it is of another store, or of this one before a restore or a repair"))
	}
	changes, err := batch.Changes()
	if err != nil {
		return err
	}
	if err := errors.Join(db.willWrite(), db.exec("SAVEPOINT batch")); err != nil {
		return faulty(err)
	}
	moved, err := db.change("UPDATE main._position SET cursor = ?, erased = erased OR ? WHERE cursor = ?",
		string(to), batch.Erased, string(from))
	if err == nil && !moved {
		return errors.Join(index.ErrMoved, faulty(db.exec("RELEASE batch")))
	}
	if err == nil && batch.Restart {
		err = db.empty()
	}
	if err == nil {
		err = db.store(changes)
	}
	if err != nil {
		return faulty(errors.Join(err, db.script("ROLLBACK TO batch; RELEASE batch")))
	}
	db.hasErased = db.hasErased || batch.Erased
	return faulty(db.exec("RELEASE batch"))
}

func (db *database) willWrite() error {
	if db.written == nil {
		return nil
	}
	return db.written.removeSum()
}

func (db *database) empty() (err error) {
	for _, table := range index.Tables {
		err = errors.Join(err, db.exec("DELETE FROM main."+table.Name))
	}
	return err
}

func (db *database) store(changes []*index.Change) error {
	for _, change := range changes {
		if err := db.makeRoom(change); err != nil {
			return err
		}
	}
	var args []any
	for _, table := range index.Tables {
		put := table.Put("main."+table.Name, "?")
		for _, change := range changes {
			for _, row := range change.Rows[table] {
				args = args[:0]
				for _, value := range row {
					if instant, isTime := value.(events.Time); isTime {
						value = instant.String()
					}
					args = append(args, value)
				}
				if err := db.exec(put, args...); err != nil {
					return err
				}
			}
		}
	}
	return nil
}

// makeRoom removes the rows that a change replaces.
func (db *database) makeRoom(change *index.Change) error {
	if db.layered {
		if err := db.moveToMemory(change); err != nil {
			return err
		}
	}
	if change.Clear {
		known, err := db.change("DELETE FROM main.threads WHERE thread = ?", change.Thread)
		if err != nil || !known { // as for most, which are new
			return err
		}
	}
	for _, table := range index.Tables {
		if !change.Clear && !table.Replaced {
			continue
		}
		if err := db.exec("DELETE FROM main."+table.Name+" WHERE thread = ?", change.Thread); err != nil {
			return err
		}
	}
	return nil
}

func (db *database) moveToMemory(change *index.Change) error {
	first, err := db.change("INSERT OR IGNORE INTO _moved VALUES (?)", change.Thread)
	if err != nil || !first || change.Clear {
		return err
	}
	for _, table := range index.Tables {
		statement := fmt.Sprintf("INSERT INTO main.%[1]s SELECT * FROM kept.%[1]s WHERE thread = ?", table.Name)
		if err := db.exec(statement, change.Thread); err != nil {
			return err
		}
	}
	return nil
}

// atSnapshot holds one state of the file during use. If that is not the state which
// the rows in memory follow from, they are dropped.
func (db *database) atSnapshot(use func() error) error {
	if err := db.exec("BEGIN"); err != nil {
		return faulty(err)
	}
	var kept feed.Cursor
	err := db.row("SELECT cursor FROM kept._position").Scan(&kept)
	if err == nil && kept != db.base {
		db.base = kept
		err = errors.Join(db.empty(), db.exec("DELETE FROM _moved"),
			db.exec("UPDATE main._position SET cursor = ?", string(kept)))
	}
	if err != nil {
		return faulty(err)
	}
	err = use()
	if failure := db.exec("COMMIT"); failure != nil && err == nil {
		return faulty(failure)
	} else if failure != nil { // SQLite has rolled back, as it does when a query runs out of memory
		db.base = "unknown"
	}
	return err
}

// scrub leaves no byte of a deleted row in the file. secure_delete misses the
// copies that stay behind when a page is split, so the file is written anew.
func (db *database) scrub() error {
	if err := errors.Join(db.willWrite(), db.script("VACUUM")); err != nil {
		return faulty(err)
	}
	if err := db.emptyWAL(); err != nil {
		return err
	}
	db.hasErased, db.scrubbedAt = false, time.Now()
	return faulty(db.exec("UPDATE _position SET erased = 0"))
}

func (db *database) emptyWAL() error {
	var busy, pages, copied int
	err := db.row("PRAGMA wal_checkpoint(truncate)").Scan(&busy, &pages, &copied)
	if err == nil && busy != 0 {
		return errBeingRead
	}
	return faulty(err)
}
