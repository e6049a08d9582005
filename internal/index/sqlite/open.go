package sqlite

import (
	"context"
	"database/sql"
	"encoding/binary"
	"errors"
	"fmt"
	"os"
	"strings"

	driver "modernc.org/sqlite"

	"github.com/foldgraph/foldgraph/internal/index"
)

// settings are those of every connection. Text in double quotes is a name, so that a misspelt column is an error.
const settings = "_dqs=0&_pragma=busy_timeout(5000)&_pragma=temp_store(memory)&_pragma=secure_delete(on)" +
	"&_pragma=cache_size(-32768)"

// With a write-ahead log, these lose at most the last commits in a power cut, and fsync none of them.
const writerSettings = "&_pragma=journal_mode(wal)&_pragma=synchronous(normal)&_pragma=journal_size_limit(0)"

var columnTypes = map[index.Type]string{
	index.Text: "TEXT", index.Integer: "INTEGER", index.Time: "TEXT", index.JSON: "TEXT",
}

// schema is the statements that make the tables, as SQLite keeps them.
func schema() string {
	statements := []string{"CREATE TABLE _position (cursor TEXT, erased INTEGER)"}
	for _, table := range index.Tables {
		statement := fmt.Sprintf("CREATE TABLE %s (%s)", table.Name, table.Definition(columnTypes))
		if table != index.Threads { // whose rows are too wide for that
			statement += " WITHOUT ROWID"
		}
		statements = append(statements, statement)
	}
	statements = append(statements, "CREATE INDEX _calls_in_order ON calls (thread, record)")
	return strings.Join(statements, ";")
}

func connect(uri string, prepare func(*database) error) (*database, error) {
	connector, err := driver.NewConnector(uri)
	if err != nil {
		return nil, err
	}
	db := &database{pool: sql.OpenDB(connector), statements: map[string]*sql.Stmt{}}
	db.conn, err = db.pool.Conn(context.Background())
	if err != nil {
		return nil, errors.Join(err, db.pool.Close())
	}
	if err := prepare(db); err != nil {
		return nil, errors.Join(err, db.close())
	}
	return db, nil
}

func (db *database) createTables() error {
	return db.script(fmt.Sprintf(
		"BEGIN; %s; INSERT INTO _position VALUES ('', 0); PRAGMA user_version = %d; PRAGMA application_id = %d; COMMIT",
		schema(), index.Schema, binary.BigEndian.Uint32([]byte(applicationID))))
}

// checkSchema looks at the database of the given name.
func (db *database) checkSchema(name string) error {
	var version int
	var statements sql.NullString
	err := errors.Join(
		db.row("PRAGMA "+name+".user_version").Scan(&version),
		db.row("SELECT group_concat(sql, ';' ORDER BY rowid) FROM "+name+".sqlite_schema").Scan(&statements))
	if err == nil && (version != index.Schema || statements.String != schema()) {
		return errors.New("its tables are not those of this release")
	}
	return err
}

func openInMemory() (*database, error) {
	return connect("file::memory:?"+settings, (*database).createTables)
}

// openToWrite makes the file if there is none, and otherwise checks all of it.
func openToWrite(f *file) (*database, error) {
	prepare := (*database).check
	if !f.exists() {
		if err := f.create(); err != nil {
			return nil, err
		}
		prepare = func(db *database) error { return errors.Join(db.createTables(), db.emptyWAL()) }
	}
	return connect(f.uri(settings+writerSettings), func(db *database) (err error) {
		db.written = f
		f.opened, err = os.Stat(f.path)
		return errors.Join(err, db.keepWAL(), prepare(db))
	})
}

// keepWAL leaves the write-ahead log's files in place at the close, so that a reader has none to make.
func (db *database) keepWAL() error {
	return db.conn.Raw(func(conn any) error {
		_, err := conn.(driver.FileControl).FileControlPersistWAL("main", 1)
		return err
	})
}

func (db *database) check() error {
	if err := db.checkSchema("main"); err != nil {
		return err
	}
	var verdict string
	err := db.row("PRAGMA quick_check(1)").Scan(&verdict)
	if err == nil && verdict != "ok" {
		return errors.New(verdict)
	}
	return err
}

// openToRead attaches the file to a database in memory. A thread that changes is moved there, and
// temporary views, which hide the tables of the same names, show both.
func openToRead(f *file) (*database, error) {
	return connect("file::memory:?"+settings, func(db *database) (err error) {
		f.opened, err = os.Stat(f.path)
		if err := errors.Join(err, db.createTables(), db.exec("ATTACH ? AS kept", f.uri("mode=ro"))); err != nil {
			return err
		}
		if err := db.checkSchema("kept"); err != nil {
			return err
		}
		db.layered = true
		statements := []string{"CREATE TABLE _moved (thread TEXT PRIMARY KEY) WITHOUT ROWID"}
		for _, table := range index.Tables {
			// Unlike NOT IN, NOT EXISTS is tried only on the rows that a query's own conditions leave.
			statements = append(statements, fmt.Sprintf(`CREATE TEMP VIEW %[1]s AS SELECT * FROM kept.%[1]s AS k
				WHERE NOT EXISTS (SELECT 1 FROM main._moved AS m WHERE m.thread = k.thread)
				UNION ALL SELECT * FROM main.%[1]s`, table.Name))
		}
		return db.script(strings.Join(statements, ";"))
	})
}
