//go:build node && unix

package e2e

import (
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/internal/index"
	"github.com/foldgraph/foldgraph/internal/logtest"
	"github.com/foldgraph/foldgraph/internal/ops"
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

// copied has a line for each row in PostgreSQL.
func (p *projection) copied() (lines []string) {
	for _, table := range index.Tables {
		columns := strings.Split(table.Names(), ", ")
		for i, column := range table.Columns {
			if column.Type == index.JSON {
				columns[i] += "::text"
			}
		}
		query := fmt.Sprintf("SELECT %s FROM %s.%s", strings.Join(columns, ", "), p.schema, table.Name)
		for _, row := range p.server.query(query) {
			lines = append(lines, p.describe(table, row))
		}
	}
	return slices.Sorted(slices.Values(lines))
}

// folded has a line for each row that a fresh fold of each thread gives.
func (p *projection) folded() (lines []string) {
	t := p.site.t
	changes := logtest.Must(logtest.Must(index.Fold(t.Context(), p.Store))(t).Changes())(t)
	for _, table := range index.Tables {
		byKey := map[string]index.Row{}
		for _, change := range changes {
			for _, row := range change.Rows[table] {
				putRow(table, byKey, row)
			}
		}
		for row := range maps.Values(byKey) {
			lines = append(lines, p.describe(table, row))
		}
	}
	return slices.Sorted(slices.Values(lines))
}

func putRow(table *index.Table, byKey map[string]index.Row, row index.Row) {
	key := ""
	for i, column := range table.Columns {
		if slices.Contains(table.Key, column.Name) {
			key += fmt.Sprintf("%#v ", row[i])
		}
	}
	for i, earlier := range byKey[key] {
		if table.Columns[i].Once && earlier != nil {
			row[i] = earlier
		}
	}
	byKey[key] = row
}

func (p *projection) describe(table *index.Table, row []any) string {
	line := table.Name
	for i, value := range row {
		if at, isTime := value.(time.Time); isTime {
			value = events.TimeOf(at)
		}
		if text, isText := value.(string); isText && table.Columns[i].Type == index.JSON {
			value = canonical(p.site.t, text)
		}
		line += fmt.Sprintf(" %s=%v", table.Columns[i].Name, value)
	}
	return line
}

func (p *projection) wantFreshFold() {
	t := p.site.t
	t.Helper()
	if diff := cmp.Diff(p.folded(), p.copied()); diff != "" {
		t.Fatalf("PostgreSQL differs from a fresh fold:\n%s", diff)
	}
}

// call makes a call by chance, and returns its kind if the thread has taken it.
func (p *projection) call(chance *rand.Rand) (kind string) {
	t := p.site.t
	ctx, e, by := t.Context(), p.Engine, logtest.Alice
	pick := func() string { return fmt.Sprint("t", chance.IntN(8)) }
	thread := pick()
	graphs := []string{logtest.Approval, logtest.Nested}
	graph := logtest.Parse(t, graphs[chance.IntN(2)])
	var err error
	kinds := []string{"run", "run", "resume", "resume", "update", "rewind", "fork", "migrate", "cancel", "delete"}
	kind = kinds[chance.IntN(len(kinds))]
	switch kind {
	case "run":
		_, err = e.Run(ctx, ops.RunRequest{Caller: by, Graph: graph, Thread: thread, Wait: ops.UntilStopped})
	case "resume":
		answers := []events.Answer{{Value: true}}
		_, err = e.Resume(ctx, ops.ResumeRequest{Caller: by, Thread: thread, Answers: answers, Wait: ops.UntilStopped})
	case "update":
		values := map[string]any{"verdict": chance.Int64()}
		_, err = e.Update(ctx, ops.UpdateRequest{Caller: by, Thread: thread, Values: values})
	case "rewind":
		_, err = e.Rewind(ctx, ops.StepRequest{Caller: by, Thread: thread, Step: chance.IntN(2)})
	case "fork":
		_, err = e.Fork(ctx, ops.ForkRequest{Thread: thread, Step: chance.IntN(2), To: pick()})
	case "migrate":
		wider := logtest.Parse(t, strings.Replace(logtest.Approval, "state:", "state:\n  rate: {default: 2}", 1))
		_, err = e.Migrate(ctx, ops.MigrateRequest{Caller: by, Thread: thread, Graph: wider})
	case "cancel":
		_, err = e.Cancel(ctx, ops.CancelRequest{Caller: by, Thread: thread})
	case "delete":
		_, err = e.Delete(ctx, ops.DeleteRequest{Caller: by, Thread: thread})
	}
	if err != nil {
		return ""
	}
	return kind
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
	chance := rand.New(rand.NewPCG(*postgresSeed, 0))
	begin := func() *process {
		projector := p.project()
		eventually(t, "a projector to connect", func() bool { return projector.stderr.String() != "" })
		return projector
	}
	projectors, taken := []*process{begin(), begin()}, map[string]bool{}
	for i := range *postgresCalls {
		taken[p.call(chance)] = true
		if i%25 == 0 && i < *postgresCalls/2 {
			at := chance.IntN(2)
			projectors[at].kill()
			projectors[at] = begin()
		}
		if i == *postgresCalls*3/4 {
			p.server.crash()
			p.server.start()
		}
	}
	if len(taken) < 9 {
		t.Fatalf("only these kinds of call were taken: %v", taken)
	}
	eventually(t, "the projectors to catch up", func() bool { return slices.Equal(p.folded(), p.copied()) })
	for _, projector := range projectors {
		projector.signal(os.Interrupt)
		if out := projector.wait().ok(); strings.Contains(out.stderr, postgresPassword) {
			t.Fatal(out)
		}
	}
	p.wantFreshFold()
}

func storesAnyText(t *testing.T, p *projection) {
	for _, thread := range []string{"a\x00", "a\u2400", "gone\x00"} {
		p.Run(logtest.Ledger, thread, `{"plain": {"k\u0000": "v\u0000 \\u0000 \\\u0000", "n": 123456789012345678901}}`)
	}
	p.project("--once").wait().ok()
	p.Delete("gone\x00")
	p.project("--once").wait().ok()
	rows := p.server.query("SELECT thread, state->'plain'->>'k\u2400', state->'plain'->>'n' FROM nul.threads ORDER BY 1")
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
