//go:build node && unix

package e2e

import (
	"flag"
	"fmt"
	"os"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/internal/feed"
	"github.com/foldgraph/foldgraph/internal/index"
	"github.com/foldgraph/foldgraph/internal/indextest"
	"github.com/foldgraph/foldgraph/internal/logtest"
	"github.com/foldgraph/foldgraph/streams"
)

var (
	postgresSeed  = flag.Uint64("postgres.seed", 1, "the seed of the calls that are copied to PostgreSQL")
	postgresCalls = flag.Int("postgres.calls", 200, "how many such calls are made")
)

// projection is a store, and its schema in PostgreSQL.
type projection struct {
	*site
	*logtest.World
	server *postgresServer
	schema string
}

func newProjection(t *testing.T, server *postgresServer, schema string) *projection {
	s := newSite(t)
	return &projection{s, logtest.Open(t, streams.Config{Dir: s.data, LazySync: true}), server, schema}
}

func (p *projection) project(flags ...string) *process {
	args := []string{"project", "--postgres", p.server.url("postgres"), "--schema", p.schema}
	return p.start("engine", append(args, flags...)...)
}

// rows reads a table as [indextest.Check] wants it.
func (p *projection) rows(table *index.Table) [][]any {
	columns := strings.Split(table.Names(), ", ")
	for i, column := range table.Columns {
		if column.Type == index.JSON {
			columns[i] += "::text"
		}
	}
	rows := p.server.query(fmt.Sprintf("SELECT %s FROM %s.%s", strings.Join(columns, ", "), p.schema, table.Name))
	for _, row := range rows {
		for i, value := range row {
			if at, isTime := value.(time.Time); isTime {
				row[i] = events.TimeOf(at)
			}
		}
	}
	return rows
}

func (p *projection) hasCaughtUp() bool {
	t := p.t
	cursor := p.server.query("SELECT cursor FROM " + p.schema + ".foldgraph_position")[0][0].(string)
	for _, err := range logtest.Must(feed.Open(p.Store, feed.Cursor(cursor)))(t).CatchUp(t.Context()) {
		logtest.Check(t, err)
		return false
	}
	return true
}

func (p *projection) wantFreshFold() {
	t := p.t
	t.Helper()
	read := func(table *index.Table) [][]any {
		eventually(t, "the copy to catch up", p.hasCaughtUp)
		return p.rows(table)
	}
	nuls := strings.NewReplacer("\x00", "\u2400", `\u0000`, "\u2400")
	indextest.Check(t, p.Store, read, func(_ index.Column, value any) any {
		if text, isText := value.(string); isText {
			return nuls.Replace(text)
		}
		return value
	})
}

func TestProjectingIntoPostgreSQL(t *testing.T) {
	server := newPostgres(t)
	for _, test := range []struct {
		name string
		run  func(*testing.T, *projection)
	}{
		{"kills", equalsAFreshFoldAfterKills},
		{"nul", storesAnyText},
		{"rebuilds", rebuildsWhatIsNotThisLogs},
		{"refusals", refusesWithoutThePassword},
	} {
		t.Run(test.name, func(t *testing.T) {
			server.t = t
			test.run(t, newProjection(t, server, test.name))
		})
	}
}

func equalsAFreshFoldAfterKills(t *testing.T, p *projection) {
	mix := indextest.NewMix(t, *postgresSeed)
	p.World, p.site = mix.World, p.withEnv("FOLDGRAPH_DATA="+mix.Dir())
	begin := func() *process {
		projector := p.project()
		eventually(t, "a projector to connect", func() bool { return projector.stderr.String() != "" })
		return projector
	}
	projectors := []*process{begin(), begin()}
	for i := range *postgresCalls {
		mix.Step()
		if i%25 == 0 && i < *postgresCalls/2 {
			at := i / 25 % 2
			projectors[at].kill()
			projectors[at] = begin()
		}
		if i == *postgresCalls*3/4 {
			p.server.crash()
			p.server.start()
		}
	}
	if len(mix.Done) < 9 {
		t.Fatalf("only these operations were taken: %v", mix.Done)
	}
	p.wantFreshFold()
	for _, projector := range projectors {
		projector.signal(os.Interrupt)
		if out := projector.wait().ok(); strings.Contains(out.stderr, postgresPassword) {
			t.Fatal(out)
		}
	}
}

func storesAnyText(t *testing.T, p *projection) {
	for _, thread := range []string{"a\x00", "a\u2400", "gone\x00"} {
		p.Run(logtest.Ledger, thread, `{"plain": {"k\u0000": "v\u0000 \\u0000 \\\u0000", "n": 123456789012345678901}}`)
	}
	p.project("--once").wait().ok()
	p.Delete("gone\x00")
	p.project("--once").wait().ok()
	rows := p.server.query("SELECT thread, state->'plain'->>'k\u2400', state->'plain'->>'n' " +
		"FROM nul.threads ORDER BY 1")
	const values = `"v\u2400 \\u0000 \\\u2400", "123456789012345678901"`
	wantJSON(t, rows, `[["a\u2400", `+values+`], ["a\u241b\u2400", `+values+`]]`)
}

func rebuildsWhatIsNotThisLogs(t *testing.T, p *projection) {
	p.Report("t")
	for _, loss := range []string{"SELECT", "DROP TABLE rebuilds.tasks", "DELETE FROM rebuilds.foldgraph_position"} {
		p.server.query(loss)
		p.project("--once").wait().ok()
		p.wantFreshFold()
	}

	p.server.query("CREATE VIEW rebuilds.mine AS SELECT thread FROM rebuilds.threads")
	p.server.query("UPDATE rebuilds.foldgraph_position SET version = version + 1")
	p.project("--once").wait().exits(1, "a later release")
	p.server.query("UPDATE rebuilds.foldgraph_position SET version = version - 2")
	p.project("--once").wait().exits(1, "rebuilds.mine", "drop that")
	p.server.query("DROP VIEW rebuilds.mine")
	first := p.project()
	eventually(t, "the rebuild", func() bool {
		return len(p.server.query("SELECT FROM rebuilds.foldgraph_position WHERE version > 0 AND cursor != ''")) > 0
	})
	p.wantFreshFold()

	other := newProjection(t, p.server, p.schema)
	other.Run(logtest.Approval, "u", `{}`)
	first.signal(syscall.SIGSTOP)
	other.project("--once").wait().exits(0, "of another store")
	first.signal(syscall.SIGCONT)
	first.wait().exits(1, "give each store its own")
	other.wantFreshFold()
}

func refusesWithoutThePassword(t *testing.T, p *projection) {
	p.server.query("CREATE SCHEMA refusals")
	p.server.query("CREATE TABLE refusals.tasks AS SELECT 'mine' AS title")
	p.project().wait().exits(1, "already has tasks", "--schema")
	wantJSON(t, p.server.query("SELECT title FROM refusals.tasks"), `[["mine"]]`)

	p.server.query("CREATE DATABASE latin ENCODING 'LATIN1' TEMPLATE template0")
	url := p.server.url("postgres")
	for _, wrong := range []struct {
		args   []string
		status int
		says   string
	}{
		{[]string{"--postgres", p.server.url("latin")}, 1, "UTF8"},
		{[]string{"--postgres", strings.Replace(url, "@", "x@", 1)}, 1, "password authentication failed"},
		{[]string{"--postgres", strings.Replace(url, "foldgraph:", "foldgraph:x@", 1)}, 2, "%40"},
		{[]string{"--postgres", strings.Replace(url, "@", "%zz@", 1)}, 2, "cannot be used"},
		{[]string{"--postgres", "x" + url}, 2, "must have the form"},
		{[]string{url}, 2, "follows --postgres"},
		{nil, 2, "--postgres URL is missing"},
	} {
		out := p.engine(append([]string{"project"}, wrong.args...)...).exits(wrong.status, wrong.says)
		if strings.Contains(out.stdout+out.stderr, postgresPassword) {
			t.Errorf("the password is printed: %s", out)
		}
	}
}
