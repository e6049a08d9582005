package e2e

import (
	"encoding/csv"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

const noteGraph = `
name: note
state: {note: {}}
nodes: {keep: {script: 'None'}}
edges: [{from: START, to: keep}]
`

func TestSQLPrintsUsersTextAsText(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.engine("run", s.write("note.yaml", noteGraph), "--thread", "=1+1", "--input", `{"note": " @a,\u001b[2J"}`).ok()
	const query = "SELECT thread, state->>'note' AS note, -1.5 AS n, NULL AS none, x'ff' AS bytes FROM threads"
	const objects = `[{"thread": "=1+1", "note": " @a,\u001b[2J", "n": -1.5, "none": null, "bytes": "ff"}]`

	wantJSON(t, decode[any](s.replay("sql", query, "--json").ok()), objects)
	if got := s.replay("sql", "SELECT NULL AS a UNION ALL SELECT 1", "--csv").ok().stdout; got != "a\n\"\"\n1\n" {
		t.Errorf("a row of one empty cell: got %q", got)
	}
	split := s.replay("sql", `SELECT 'a;=1' AS x, 'b' || char(9) || '=1' AS y, '"' AS z`, "--csv").ok().stdout
	if want := "x,y,z\n" + `"a;=1","b` + "\t" + `=1",""""` + "\n"; split != want {
		t.Errorf("cells that a spreadsheet would split: got %q", split)
	}
	rows, err := csv.NewReader(strings.NewReader(s.replay("sql", query, "--csv").ok().stdout)).ReadAll()
	if err != nil {
		t.Fatal(err)
	}
	wantJSON(t, rows, `[["thread", "note", "n", "none", "bytes"], ["'=1+1", "' @a,\u001b[2J", "-1.5", "", "ff"]]`)
	if table := s.replay("sql", query).ok().stdout; !strings.Contains(table, `@a,\x1b[2J`) {
		t.Errorf("got %q", table)
	}
	export := s.write("export.jsonl", s.replay("export", "=1+1").ok().stdout)
	wantJSON(t, decode[any](s.replay("sql", query, "--json", "--file", export).ok()), objects)

	s.replay("sql", "DELETE FROM threads").exits(2, "read-only")
	const endless = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i FROM n) SELECT count(*) FROM n"
	s.replay("sql", endless, "--timeout", "50ms").exits(1, "deadline")
	const oneLongCall = "SELECT instr(printf('%.*c', 3000000, 'a'), printf('%.*c', 1500000, 'a') || 'b')"
	s.replay("sql", oneLongCall, "--timeout", "200ms").exits(1, "deadline")
}

func TestTheIndexOutlivesAKilledServiceAndIsErased(t *testing.T) {
	t.Parallel()
	file := filepath.Join(t.TempDir(), "index.db")
	s := newSite(t).withEnv("FOLDGRAPH_INDEX=" + file)
	graph := s.write("note.yaml", noteGraph)
	holdsSecret := func() bool {
		database, _ := os.ReadFile(file) // they may not be there yet
		wal, _ := os.ReadFile(file + "-wal")
		return strings.Contains(string(database)+string(wal), "top-secret")
	}
	service := s.start("engine", "serve")
	service.firstLine()
	s.engine("run", graph, "--thread", "a", "--input", `{"note": "top-secret"}`).ok()
	eventually(t, "the service indexes the thread", holdsSecret)
	service.kill()

	s.engine("run", graph, "--thread", "b", "--input", `{}`).ok()
	const query = "SELECT thread FROM threads ORDER BY 1"
	wantJSON(t, decode[any](s.replay("sql", query, "--json").ok()), `[{"thread": "a"}, {"thread": "b"}]`)
	s.engine("delete", "a", "--erase").ok()
	if holdsSecret() {
		t.Error("the index still has the erased thread")
	}
	wantJSON(t, decode[any](s.replay("sql", query, "--json").ok()), `[{"thread": "b"}]`)
}
