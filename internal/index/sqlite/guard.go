package sqlite

import (
	"context"
	"errors"
	"regexp"
	"strings"
	"sync"
	"time"

	"modernc.org/libc"
	driver "modernc.org/sqlite"
	lib "modernc.org/sqlite/lib"

	"github.com/foldgraph/foldgraph/internal/index"
	"github.com/foldgraph/foldgraph/internal/leaf/refusal"
)

// This file holds all that bounds users' SQL.

// maxMemory bounds what SQLite takes for a query, and also the query's result.
const maxMemory = 256 << 20

var (
	errNotAQuery = refusal.WrongCall("the index is read-only, and SQL cannot reach files or change settings; " +
		"give a SELECT on the tables " + tableNames)

	// inert matches what SQLite reads as a text, a quoted name or a comment.
	inert     = regexp.MustCompile("(?s)'[^']*'|\"[^\"]*\"|`[^`]*`|" + `\[[^\]]*\]|--[^\n]*|/\*.*?(\*/|$)`)
	parameter = regexp.MustCompile(`\?|(^|\W)[:@$#][\pL\pN_]`)
	otherVerb = regexp.MustCompile(`(?i)^\s*(alter|analyze|attach|begin|commit|create|delete|detach|drop|end|` +
		`explain|insert|pragma|reindex|release|replace|rollback|savepoint|update|vacuum)\b`)
	// driverWords are what the driver puts around SQLite's message.
	driverWords = regexp.MustCompile(`^SQL logic error: | \(\d+\)$`)
)

const tableNames = "threads, runs, calls, tasks, waits and decisions"

// outline blanks out the comments of some SQL, and writes x over what is quoted.
func outline(text string) (string, error) {
	bare := inert.ReplaceAllStringFunc(text, func(found string) string {
		if found[0] == '-' || found[0] == '/' {
			return strings.Repeat(" ", len(found))
		}
		return strings.Repeat("x", len(found))
	})
	switch {
	case strings.ContainsRune(text, 0):
		return "", refusal.WrongCall("the SQL has a NUL in it; write char(0)")
	case strings.Trim(bare, "; \t\r\n") == "":
		return "", refusal.WrongCall("the SQL is empty")
	case strings.ContainsAny(bare, "'\"`"):
		return "", refusal.WrongCall("the SQL has a quote that is not closed; in a text, write ' twice")
	case parameter.MatchString(bare):
		return "", refusal.WrongCall("the SQL has a parameter, and nothing fills it; write the value in its place")
	}
	return bare, nil
}

// oneQuery returns a statement without the semicolon that may end it.
func oneQuery(statement string) (string, error) {
	statement = strings.TrimPrefix(statement, "\uFEFF")
	bare, err := outline(statement)
	if err != nil {
		return "", err
	}
	bare = strings.TrimRight(bare, "; \t\r\n")
	switch {
	case otherVerb.MatchString(bare):
		return "", errNotAQuery
	case strings.Contains(bare, ";"):
		return "", refusal.WrongCall("the SQL has several statements; give one SELECT")
	}
	return statement[:len(bare)], nil
}

// checkCondition refuses what could reach out of the parentheses that it is put in.
func checkCondition(condition string) error {
	bare, err := outline(condition)
	if err != nil {
		return err
	}
	if strings.Contains(bare, ";") {
		return refusal.WrongCall("the condition has a semicolon; give only what would follow WHERE")
	}
	depth := 0
	for at := 0; at < len(bare) && depth >= 0; at++ {
		switch bare[at] {
		case '(':
			depth++
		case ')':
			depth--
		}
	}
	if depth != 0 {
		return refusal.WrongCall("the parentheses of the condition do not match")
	}
	return nil
}

// interruptPatience is how long SQLite has to stop a query that has passed its deadline.
const interruptPatience = 500 * time.Millisecond

// askGuarded does not wait for a query that SQLite cannot stop, as within one call of instr on long texts.
func (x *sqliteIndex) askGuarded(ctx context.Context, query string, args ...any) (*index.Result, error) {
	type answer struct {
		result *index.Result
		err    error
	}
	answers, overdue := make(chan answer, 1), make(chan struct{})
	giveUp := sync.OnceFunc(func() { close(overdue) })
	go func() {
		result, err := x.ask(ctx, func(db *database) (*index.Result, error) {
			timer := time.AfterFunc(x.timeout+interruptPatience, func() {
				x.overdue.Add(1)
				giveUp()
			})
			result, err := db.guarded(ctx, x.timeout, query, args...)
			if !timer.Stop() {
				x.overdue.Add(-1)
			}
			return result, err
		})
		answers <- answer{result, err}
	}()
	select {
	case a := <-answers:
		return a.result, a.err
	case <-overdue:
		return nil, tooLong(x.timeout)
	}
}

func tooLong(timeout time.Duration) error {
	return refusal.Refused("the SQL ran too long, and was stopped at its deadline of %v; narrow it", timeout)
}

// oneAtATime is held for a user's query, since SQLite's heap limit and collations are the whole process's.
var oneAtATime sync.Mutex

// guarded runs a user's query.
func (db *database) guarded(
	ctx context.Context, timeout time.Duration, query string, args ...any,
) (*index.Result, error) {
	oneAtATime.Lock()
	defer oneAtATime.Unlock()
	notATime = ""
	denied := false
	decide := func(action driver.AuthorizerActionCode, table, function, _, _ string) driver.AuthorizerReturnCode {
		if onlyReads(action, table, function) {
			return driver.AuthorizerOK
		}
		denied = true
		return driver.AuthorizerDeny
	}
	if err := db.authorize(decide); err != nil {
		return nil, faulty(err)
	}
	lift := limitHeap()
	brief, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	result, err := db.materialize(brief, query, args)
	lift()
	if failure := db.authorize(nil); failure != nil {
		return nil, faulty(failure)
	}
	switch {
	case err == nil && notATime != "": // as text, '31/01/2030' is later than every time
		return nil, refusal.WrongCall("the SQL compares a time with %.40q, which is no time; "+
			"write '2030-01-31', '2030-01-31 09:00' or datetime('now', '-1 hour')", notATime)
	case err == nil || isFault(err):
		return result, err
	case ctx.Err() != nil:
		return nil, context.Cause(ctx)
	case brief.Err() != nil:
		return nil, tooLong(timeout)
	case errors.Is(err, errLargeResult), codeOf(err) == lib.SQLITE_NOMEM, codeOf(err) == lib.SQLITE_TOOBIG:
		return nil, refusal.Refused("the SQL needs more than its %d MiB of memory; narrow it, or add a LIMIT",
			maxMemory>>20)
	case denied || strings.Contains(err.Error(), "cannot modify"): // said of a view before the authorizer is asked
		return nil, errNotAQuery
	}
	message := driverWords.ReplaceAllString(err.Error(), "")
	if strings.HasPrefix(message, "no such table") {
		message += "; there are " + tableNames
	}
	if name, found := strings.CutPrefix(message, "no such column: "); found && !strings.ContainsAny(name, `".`) {
		message += "; a field of the state is state->>'" + name + "', and replay sql --help lists the columns"
	}
	return nil, refusal.WrongCall("the SQL is wrong: %s", message)
}

// materialize works out the whole result before its first row, since the driver interrupts
// nothing after that. SQLite numbers the columns whose name is taken, as in thread:1.
func (db *database) materialize(ctx context.Context, query string, args []any) (*index.Result, error) {
	alone, err := db.conn.PrepareContext(ctx, query) // so that an error speaks of the user's own words
	if err != nil {
		return nil, classify(err)
	}
	_ = alone.Close() // it has not run
	whole := "WITH " + db.userTables() + ", _result AS MATERIALIZED (" + query + ") SELECT * FROM _result"
	return db.query(ctx, maxMemory, whole, args)
}

func (db *database) authorize(decide driver.AuthorizerFn) error {
	return db.conn.Raw(func(conn any) error { return conn.(driver.AuthorizerRegisterer).RegisterAuthorizer(decide) })
}

func onlyReads(action driver.AuthorizerActionCode, table, function string) bool {
	switch action {
	case driver.AuthSelect, driver.AuthRecursive:
		return true
	case driver.AuthRead:
		return table != "sqlite_dbpage" // the file's raw pages
	case driver.AuthFunction:
		return function != "load_extension"
	}
	return false
}

// These two call SQLite's documented C API, which the driver exports as lib. PRAGMA hard_heap_limit would not do:
// it has no effect unless memory is counted, which no pragma turns on, and it can never lift a limit.

// init has SQLite count its memory, which it must be told before its first connection.
func init() {
	tls := libc.NewTLS()
	defer tls.Close()
	on := libc.NewVaList(int32(1))
	defer libc.Xfree(tls, on)
	lib.Xsqlite3_config(tls, lib.SQLITE_CONFIG_MEMSTATUS, on)
}

func limitHeap() (lift func()) {
	tls := libc.NewTLS()
	before := lib.Xsqlite3_hard_heap_limit64(tls, lib.Xsqlite3_memory_used(tls)+maxMemory)
	return func() {
		lib.Xsqlite3_hard_heap_limit64(tls, before)
		tls.Close()
	}
}
