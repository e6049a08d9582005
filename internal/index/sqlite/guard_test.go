package sqlite

import (
	"database/sql/driver"
	"os"
	"path/filepath"
	"testing"
	"time"

	"modernc.org/sqlite"

	. "github.com/foldgraph/foldgraph/internal/logtest" //nolint:revive,staticcheck // as its other users do
)

func TestBadSQLIsRefusedAndHarmsNothing(t *testing.T) {
	w, dir := NewBusy(t), t.TempDir()
	out := filepath.Join(dir, "out.db")
	const endless = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n) "
	for _, x := range []subject{keeper(t, w, Options{}), reader(t, w, Options{})} {
		for statement, want := range map[string]string{
			" ; -- nothing":                                               "empty",
			"SELEC 1":                                                     `near "SELEC": syntax error`,
			"SELECT * FROM thread":                                        "there are threads, runs",
			`SELECT "statsu" FROM runs`:                                   "no such column",
			"SELECT 'a":                                                   "not closed",
			"SELECT ?":                                                    "parameter",
			"SELECT 1\x00; SELECT 2":                                      "NUL",
			"SELECT 1; SELECT 2":                                          "several",
			"SELECT 1; DELETE FROM runs":                                  "several",
			"/* x */ delete FROM threads":                                 "read-only",
			"WITH x AS (SELECT 1) DELETE FROM threads":                    "read-only",
			"WITH x AS (SELECT 1) DELETE FROM main.threads":               "read-only",
			"ATTACH '" + out + "' AS other":                               "files",
			"VACUUM INTO '" + out + "'":                                   "files",
			"PRAGMA journal_mode = off":                                   "settings",
			"EXPLAIN PRAGMA secure_delete = off":                          "settings",
			"SELECT * FROM pragma_database_list":                          "settings",
			"SELECT * FROM sqlite_dbpage":                                 "files",
			"SELECT load_extension('" + out + "')":                        "files",
			"SELECT length(randomblob(400000000))":                        "memory",
			endless + "SELECT zeroblob(9999999) FROM n ORDER BY random()": "memory",
		} {
			_, err := x.Query(t.Context(), statement)
			if err == nil {
				t.Fatalf("%s is not refused", statement)
			}
			WantError(t, err, want)
		}
		x.timeout = 20 * time.Millisecond
		for _, statement := range []string{"SELECT count(*) FROM n", "SELECT i FROM n WHERE i < 3"} {
			_, err := x.Query(t.Context(), endless+statement)
			WantError(t, err, "deadline of 20ms")
		}
		x.timeout = DefaultTimeout
		x.want("SELECT ';?', value FROM json_each('[1]') ; -- it's fine", `[[";?", 1]]`)
		sorted := Must(x.Query(t.Context(), "SELECT thread, thread, 1 + 1 FROM threads ORDER BY 1 DESC"))(t)
		WantJSON(t, []any{sorted.Columns, sorted.Rows[0]}, `[["thread", "thread:1", "1 + 1"], ["rewound", "rewound", 2]]`)
		x.wantFreshFold(0)
	}
	if made := Must(os.ReadDir(dir))(t); len(made) > 0 {
		t.Errorf("made %v", made)
	}
}

// release ends a call of hold(), which stands for one of SQLite's own functions that takes hours.
var release = make(chan struct{})

func init() {
	sqlite.MustRegisterScalarFunction("hold", 0, func(*sqlite.FunctionContext, []driver.Value) (driver.Value, error) {
		<-release
		return nil, nil
	})
}

func TestAQueryThatCannotBeInterruptedIsNotWaitedFor(t *testing.T) {
	x := reader(t, New(t), Options{Timeout: 500 * time.Millisecond})
	_, err := x.Query(t.Context(), "SELECT hold()")
	WantError(t, err, "deadline of 500ms")
	Check(t, x.Close())
	release <- struct{}{}
	x.want("SELECT 1", `[[1]]`) // which waits for the other to end
}

func TestAConditionPicksThreadsAndStaysInItsPlace(t *testing.T) {
	x := reader(t, NewBusy(t), Options{})
	const reports = "graph = 'report' OR state->>'$.summary' = ')' -- a comment"
	WantJSON(t, Must(x.Where(t.Context(), reports))(t), `["plain", "reused", "rewound"]`)
	WantJSON(t, Must(x.Where(t.Context(), reports, "reused", "gone", "fork"))(t), `["reused"]`)
	for condition, want := range map[string]string{
		"": "empty", "1) OR (1": "parentheses", "1; DROP TABLE runs": "semicolon", "amount > 1": "state->>'amount'",
		"1 /* open": "the SQL is wrong",
	} {
		_, err := x.Where(t.Context(), condition)
		WantError(t, err, want)
	}
}

func TestTimesCompareAsTimesHoweverTheyAreSpelt(t *testing.T) {
	w := New(t)
	w.Report("t")
	inMemory := reader(t, w, Options{File: filepath.Join(t.TempDir(), "none")})
	for _, x := range []subject{keeper(t, w, Options{}), reader(t, w, Options{}), inMemory} {
		at := Must(time.Parse(time.RFC3339, x.rows("SELECT updated_at FROM threads")[0][0].(string)))(t)
		for layout, zone := range map[string]*time.Location{
			time.DateTime: time.UTC, "2006-01-02 15:04": time.UTC, "2006-01-02 15:04:05.000Z": time.UTC,
			time.RFC3339: time.FixedZone("", -5*3600), "2006-01-02T15:04Z07:00": time.FixedZone("", 2*3600),
		} {
			from, to := at.In(zone).Format(layout), at.Add(time.Minute).In(zone).Format(layout)
			condition := "updated_at >= '" + from + "' AND '" + to + "' > updated_at"
			WantJSON(t, Must(x.Where(t.Context(), condition, "t"))(t), `["t"]`)
		}
		x.want(`SELECT DISTINCT ended_at BETWEEN datetime('now', '-1 hour') AND datetime('now', '+1 second'),
			ended_at >= date(ended_at) FROM tasks`, `[[1, 1]]`)
		for _, condition := range []string{
			"updated_at < '31/01/2030'", "updated_at < '2030-1-5'", "created_at > unixepoch() - 60",
			"updated_at < 'yesterday'", "updated_at BETWEEN '2020' AND '2030-01-31 10:00 CET'",
		} {
			_, err := x.Where(t.Context(), condition)
			WantError(t, err, "which is no time")
		}
		WantJSON(t, Must(x.Where(t.Context(), "updated_at BETWEEN '2020' AND '9999-12' AND created_at <> ''"))(t), `["t"]`)
		x.want(`SELECT strftime('%H', updated_at) < 'x', substr(updated_at, 11, 1) = 'T', coalesce(created_at, '-') <> '-',
			max(updated_at) <> 'never' FROM threads`, `[[1, 1, 1, 1]]`)
		x.want("WITH threads AS (SELECT thread FROM runs) SELECT * FROM threads", `[["t"]]`)
	}
}
