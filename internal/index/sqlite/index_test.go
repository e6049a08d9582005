package sqlite

import (
	"bytes"
	"context"
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"go.uber.org/zap"
	"go.uber.org/zap/zaptest/observer"

	"github.com/foldgraph/foldgraph/internal/index"
	"github.com/foldgraph/foldgraph/internal/indextest"
	. "github.com/foldgraph/foldgraph/internal/logtest" //nolint:revive,staticcheck // as its other users do
	"github.com/foldgraph/foldgraph/internal/ops"
	"github.com/foldgraph/foldgraph/streams"
)

var seeds = flag.Uint64("seeds", 2, "how many mixes to compare with a fresh fold")

// subject is an index with its warnings.
type subject struct {
	*sqliteIndex
	t        testing.TB
	warnings *observer.ObservedLogs
}

func reader(t testing.TB, w *World, options Options) subject {
	core, warnings := observer.New(zap.WarnLevel)
	x := Opener(options)(w.Store, zap.New(core)).(*sqliteIndex)
	t.Cleanup(func() { _ = x.Close() })
	return subject{x, t, warnings}
}

// keeper has written one batch.
func keeper(t testing.TB, w *World, options Options) subject {
	x := reader(t, w, options)
	Must(x.advance(t.Context()))(t)
	return x
}

func (x subject) rows(query string) [][]any {
	x.t.Helper()
	return Must(x.Query(x.t.Context(), query))(x.t).Rows
}

func (x subject) want(query, rows string) {
	x.t.Helper()
	WantJSON(x.t, x.rows(query), rows)
}

func (x subject) wantFreshFold(warnings int) {
	x.t.Helper()
	read := func(table *index.Table) [][]any { return x.rows("SELECT " + table.Names() + " FROM " + table.Name) }
	indextest.Check(x.t, x.store, read, nil)
	if x.warnings.Len() != warnings {
		x.t.Fatalf("want %d warnings, got %v", warnings, x.warnings.All())
	}
}

// kill drops the connection with nothing finished.
func (x subject) kill() {
	_ = x.locked(context.Background(), func() error {
		x.drop()
		x.closed = true
		return nil
	})
}

func TestTheIndexEqualsAFreshFoldAfterAnyMix(t *testing.T) {
	done := map[string]int{}
	for seed := range *seeds {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			m, random := indextest.NewMix(t, seed), rand.New(rand.NewPCG(seed, 1))
			keepers := []subject{keeper(t, m.World, Options{}), keeper(t, m.World, Options{})}
			layered := reader(t, m.World, Options{})
			inMemory := reader(t, m.World, Options{File: filepath.Join(t.TempDir(), "none")})
			for step := range 150 {
				at := random.IntN(2)
				var racing sync.WaitGroup
				switch random.IntN(12) {
				case 0, 1:
					racing.Go(func() { _, _ = keepers[at].advance(t.Context()) }) // a fault shows as a warning
				case 2, 3, 4:
					racing.Go(func() { _, _ = layered.Where(t.Context(), "1") })
				case 5:
					keepers[at].kill()
					keepers[at] = keeper(t, m.World, Options{})
				}
				m.Step()
				racing.Wait()
				if step%50 == 49 {
					for _, x := range []subject{layered, inMemory, keepers[at]} {
						x.wantFreshFold(0)
					}
				}
			}
			for operation, count := range m.Done {
				done[operation] += count
			}
		})
	}
	if len(done) != 9 {
		t.Errorf("some operation was always refused: %v", done)
	}
}

func TestWhatTheTablesSay(t *testing.T) {
	w := New(t)
	x := reader(t, w, Options{})
	w.Run(Nested, "t", `{}`)
	x.want("SELECT thread = 't', graph, status, step, parent, state, metadata FROM threads ORDER BY thread",
		`[[1, "nested", "interrupted", 0, null, "{}", "{}"],
		  [0, "approval", "interrupted", 0, "t", "{\"notes\":[]}", "{}"]]`)
	x.want("SELECT node, kind, since > '2000', due FROM waits WHERE thread != 't'", `[["approve", "interrupt", 1, null]]`)
	w.Resume("t", true)
	Must(w.Engine.Fork(t.Context(), ops.ForkRequest{Caller: Alice, Thread: "t", Step: 1, To: "fork"}))(t)
	w.Update(`{"verdict": "` + strings.Repeat("x", index.MaxField-1) + `"}`)
	w.Run(Remote, "remote", `{}`)
	queued := ops.RunRequest{Graph: Parse(t, Remote), Thread: "remote", Input: Object(t, `{}`), IfBusy: ops.Enqueue}
	Must(w.Engine.Run(t.Context(), queued))(t)

	x.want("SELECT thread, forked_from, forked_at_step, state, large_fields FROM threads WHERE parent IS NULL ORDER BY 1",
		`[["fork", "t", 1, "{\"verdict\":true}", "[]"], ["remote", null, null, "{\"n\":0}", "[]"],
		  ["t", null, null, "{}", "[\"verdict\"]"]]`)
	x.want("SELECT thread, node, kind, name FROM waits", `[["remote", "work", "queue", "work"]]`)
	x.want("SELECT thread, status, actor, started_at <= ended_at FROM runs WHERE thread IN ('t', 'remote') ORDER BY 1, 2",
		`[["remote", "queued", null, null], ["remote", "running", "alice", null], ["t", "done", "alice", 1]]`)
	x.want("SELECT node, step, attempt, outcome FROM tasks WHERE node IN ('flaky', 'approve') ORDER BY 1, record",
		`[["approve", 1, 1, "asked"], ["approve", 1, 1, "finished"], ["flaky", 1, 1, "failed"], ["flaky", 1, 2, "finished"]]`)
	x.want("SELECT thread, type, actor, reason FROM decisions WHERE thread IN ('t', 'fork') ORDER BY 1, record",
		`[["fork", "fork", "alice", null], ["t", "answer", "bob", "checked"], ["t", "edit", "alice", null]]`)

	w.Delete("t")
	for _, table := range index.Tables {
		x.want("SELECT count(*) FROM "+table.Name+" WHERE thread LIKE 't%'", `[[0]]`)
	}
}

func TestADamagedThreadIsListedWithoutItsState(t *testing.T) {
	w := New(t)
	w.Report("damaged")
	w.Rebuild("damaged", slices.Delete(w.Stored("damaged"), 1, 2))
	w.Report("sound")
	reader(t, w, Options{}).want("SELECT thread, state IS NULL, damage IS NULL FROM threads ORDER BY 1",
		`[["damaged", 1, 0], ["sound", 0, 1]]`)
}

func filesOf(t *testing.T, file string) map[string][]byte {
	files := map[string][]byte{}
	for _, name := range Must(filepath.Glob(file + "*"))(t) {
		files[name] = Must(os.ReadFile(name))(t)
	}
	return files
}

func TestAFileThatCannotBeTrustedIsPassedByAndBuiltAgain(t *testing.T) {
	w, other := NewBusy(t), New(t)
	other.Report("foreign")
	edit := func(change func([]byte) []byte) func(*testing.T, string) {
		return func(t *testing.T, file string) {
			Check(t, os.WriteFile(file, change(Must(os.ReadFile(file))(t)), 0o600))
		}
	}
	afterCrash := func(spoil func(*testing.T, string)) func(*testing.T, string) {
		return func(t *testing.T, file string) {
			spoil(t, file)
			Check(t, os.Remove(file+index.SumSuffix))
		}
	}
	run := func(statement string) func(*testing.T, string) {
		return func(t *testing.T, file string) {
			db := Must(connect(newFile(file, "").uri(""), func(db *database) error { return db.script(statement) }))(t)
			Check(t, db.close())
		}
	}
	for name, spoil := range map[string]func(*testing.T, string){
		"a changed value": edit(func(b []byte) []byte { return bytes.ReplaceAll(b, []byte("ok:a"), []byte("ok:z")) }),
		"no database":     afterCrash(edit(func([]byte) []byte { return bytes.Repeat([]byte("junk"), 5000) })),
		"cut short":       afterCrash(edit(func(b []byte) []byte { return b[:len(b)/2] })),
		"zeroed pages":    afterCrash(edit(func(b []byte) []byte { clear(b[8192:]); return b })),
		"another schema":  afterCrash(run("PRAGMA user_version = 999")),
		"a lost table":    afterCrash(run("DROP TABLE runs")),
		"another store":   func(t *testing.T, file string) { Check(t, keeper(t, other, Options{File: file}).Close()) },
	} {
		t.Run(name, func(t *testing.T) {
			options := Options{File: filepath.Join(t.TempDir(), "an index?%.db")}
			Check(t, keeper(t, w, options).Close())
			spoil(t, options.File)
			reader(t, w, options).wantFreshFold(1)
			x := keeper(t, w, options)
			x.warnings.TakeAll()
			x.wantFreshFold(0)
			Check(t, x.Close())
			reader(t, w, options).wantFreshFold(0)
		})
	}
}

func TestAFileThatIsLostWhileItIsKeptComesBack(t *testing.T) {
	w := NewBusy(t)
	x, layered := keeper(t, w, Options{}), reader(t, w, Options{})
	layered.wantFreshFold(0)
	Check(t, os.Remove(x.file.path))
	w.Report("later")
	layered.wantFreshFold(0)
	x.wantFreshFold(0)
	layered.wantFreshFold(0)
	if !layered.db.layered {
		t.Error("the new file is not read")
	}
}

func TestAnOlderCopyIsNeverReadWithANewerLog(t *testing.T) {
	for _, then := range []string{"goes on", "closes", "is killed"} {
		t.Run("its keeper "+then, func(t *testing.T) {
			w := NewBusy(t)
			file := index.DefaultFile(w.Store)
			Check(t, keeper(t, w, Options{}).Close())
			older := Must(os.ReadFile(file))(t)
			w.Report("between")
			Check(t, keeper(t, w, Options{}).Close())
			w.Report("later")
			x, layered := keeper(t, w, Options{}), reader(t, w, Options{})
			layered.wantFreshFold(0)

			Check(t, os.WriteFile(file, older, 0o600))
			layered.wantFreshFold(1)
			switch then {
			case "goes on":
				x.wantFreshFold(1)
			case "closes":
				Check(t, x.Close())
			case "is killed":
				x.db.written = nil // so that it leaves the sum as it is
				x.kill()
				keeper(t, w, Options{}).wantFreshFold(1)
			}
			reader(t, w, Options{}).wantFreshFold(0)
		})
	}
}

func TestAFileThatIsNoIndexOrCannotBeMadeIsLeftAlone(t *testing.T) {
	w, notes := NewBusy(t), filepath.Join(t.TempDir(), "notes.txt")
	Check(t, os.WriteFile(notes, []byte("mine"), 0o600))
	for _, file := range []string{notes, filepath.Join(notes, "below")} {
		x := reader(t, w, Options{File: file})
		_, err := x.advance(t.Context())
		WantError(t, err)
		x.wantFreshFold(1)
		Check(t, x.Close())
	}
	if files := filesOf(t, notes); len(files) != 1 || string(files[notes]) != "mine" {
		t.Errorf("got %q", files)
	}
}

func TestAReaderWritesNothing(t *testing.T) {
	w := NewBusy(t)
	file := index.DefaultFile(w.Store)
	reader(t, w, Options{}).wantFreshFold(0)
	if files := filesOf(t, file); len(files) > 0 {
		t.Fatalf("it made %d files", len(files))
	}
	Check(t, keeper(t, w, Options{}).Close())
	before := filesOf(t, file)
	w.Report("plain")
	w.Delete("fork")
	x := reader(t, w, Options{})
	x.wantFreshFold(0)
	x.want("SELECT count(*) FROM main.threads", `[[1]]`)
	Check(t, x.Close())
	for name, data := range filesOf(t, file) {
		old, existed := before[name]
		if !existed || !bytes.Equal(old, data) && name != file+"-shm" { // SQLite's shared memory
			t.Errorf("it wrote %s", name)
		}
	}
}

func TestAnErasureLeavesNoByteInTheFiles(t *testing.T) {
	const secret = "top-secret"
	for _, who := range []string{"a command", "a program without SQLite", "a process elsewhere"} {
		t.Run(who, func(t *testing.T) {
			config := ops.Config{Store: streams.Config{Dir: t.TempDir(), LazySync: true}}
			w, options := Open(t, config.Store), Options{}
			switch who {
			case "a command":
				config.Index = Opener(options)
			case "a process elsewhere":
				options.File = filepath.Join(t.TempDir(), "index")
			}
			x := keeper(t, w, options)
			for i := range 30 { // pages split, and its row is written again
				w.Report(fmt.Sprint(i))
				if i%10 == 0 {
					w.Run(Report, "t", `{"topics": ["`+secret+`"]}`)
				}
				Must(x.advance(t.Context()))(t)
			}
			holds := func() (found bool) {
				for _, data := range filesOf(t, x.file.path) {
					found = found || bytes.Contains(data, []byte(secret))
				}
				return found
			}
			if !holds() {
				t.Fatal("the index never had it")
			}
			engine := Must(ops.Open(t.Context(), config))(t)
			defer engine.Close()
			Must(engine.Delete(t.Context(), ops.DeleteRequest{Thread: "t", Erase: true}))(t)
			if options.File != "" {
				Must(x.advance(t.Context()))(t)
			}
			if holds() {
				t.Fatal("the index still has it")
			}
			x.wantFreshFold(0)
		})
	}
}

func TestMoreRecordsThanOneBatch(t *testing.T) {
	w := New(t)
	w.Run(Counting(5100), "long", `{}`)
	x := keeper(t, w, Options{})
	var step int
	Check(t, x.db.row("SELECT step FROM threads").Scan(&step))
	if step >= 5100 {
		t.Fatal("one batch took it all")
	}
	const query = "SELECT count(*), state->>'n', status FROM tasks JOIN threads USING (thread)"
	reader(t, w, Options{}).want(query, `[[5100, 5100, "done"]]`)
	x.want(query, `[[5100, 5100, "done"]]`)
}
