package e2e

import (
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"strings"
	"testing"

	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/internal/audit"
	"github.com/foldgraph/foldgraph/internal/natstest"
	"github.com/foldgraph/foldgraph/streams"
)

const notesGraph = `
name: notes
state: {text: {}, notes: {type: list, reducer: append}}
nodes:
  first: {script: '{"notes": ["first:" + state["text"][:9]]}'}
  last: {script: '{"notes": ["last:" + state["text"][:9]]}'}
edges: [{from: START, to: first}, {from: first, to: last}]
`

// notesSite has the threads a, b and c, made in that order, and an item in memory.
func notesSite(t *testing.T) *site {
	s := newSite(t)
	graph := s.write("notes.yaml", notesGraph)
	for _, thread := range []string{"a", "b", "c"} {
		s.engine("run", graph, "--thread", thread, "--input", `{"text": "of `+thread+`"}`).is(events.Done)
	}
	s.engine("memory", "put", "ns", "key", `"earlier"`).ok()
	s.engine("memory", "put", "ns", "key", `"current"`).ok()
	return s
}

// copyOf is a new site with a copy of the store.
func (s *site) copyOf(t *testing.T) *site {
	other := newSite(t)
	if err := os.CopyFS(other.data, os.DirFS(s.data)); err != nil {
		t.Fatal(err)
	}
	return other
}

func (s *site) editFile(path string, edit func([]byte) []byte) {
	s.t.Helper()
	data, err := os.ReadFile(path)
	if err == nil {
		err = os.WriteFile(path, edit(data), 0o600)
	}
	if err != nil {
		s.t.Fatal(err)
	}
}

func (s *site) firstBlock(stream string) string {
	return filepath.Join(s.data, "jetstream", "$G", "streams", stream, "msgs", "1.blk")
}

// flipIn changes one bit where a text last occurs.
func flipIn(text string) func([]byte) []byte {
	return func(data []byte) []byte {
		data[bytes.LastIndex(data, []byte(text))] ^= 1
		return data
	}
}

func TestDamageIsReportedUntilItIsRepaired(t *testing.T) {
	t.Parallel()
	sound := notesSite(t)
	heads := sound.write("heads.json", sound.replay("threads", "--json").ok().stdout)
	lostStep := func(s *site) {
		s.replay("verify", "--against", heads).exits(1, `thread "c"`, "truncated")
		wantJSON(s.t, s.engine("resume", "c").is(events.Done).Values["notes"], `["first:of c", "last:of c"]`)
	}
	for name, c := range map[string]struct {
		stream, mention string
		damage          func([]byte) []byte
		repaired        func(*site)
	}{
		"a write": {"FG_EVENTS", `thread "a"`, flipIn("first:of a"), func(s *site) {
			s.replay("verify").exits(1, `thread "a", step 1`)
			s.replay("state", "a").exits(1, "missing")
			s.replay("verify", "b", "--against", heads).ok()
			s.engine("delete", "a").ok()
		}},
		"the last record": {"FG_EVENTS", `thread "c"`, flipIn("done"), lostStep},
		"the end":         {"FG_EVENTS", "1.blk", func(data []byte) []byte { return data[:len(data)-20] }, lostStep},
		"a definition": {"FG_DATA", "FG_DATA", flipIn("first:"), func(s *site) {
			s.replay("state", "a").exits(1, "definition")
			s.engine("deploy", s.write("notes.yaml", notesGraph)).ok()
		}},
		"memory": {"FG_MEMORY", "FG_MEMORY", flipIn("current"), func(s *site) {
			wantJSON(s.t, decode[map[string]any](s.engine("memory", "get", "ns", "key").ok())["value"], `"earlier"`)
		}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := sound.copyOf(t)
			s.editFile(s.firstBlock(c.stream), c.damage)
			if report := decode[audit.Report](s.replay("verify", "--json").exits(1, c.mention)); report.OK || len(report.Faults) == 0 {
				t.Fatalf("the report is %+v", report)
			}
			s.replay("state", "c").exits(1, "damaged", "engine repair")
			s.engine("memory", "get", "ns", "key").exits(1, "damaged", "engine repair")
			if lost := decode[[]streams.Damage](s.engine("repair").ok()); len(lost) == 0 {
				t.Fatal("repair names no loss")
			}
			c.repaired(s)
			s.replay("verify").ok()
		})
	}
}

func TestWhatAKilledServiceHadNotedCannotVanish(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	service := s.start("engine", "serve", s.write("notes.yaml", notesGraph))
	service.firstLine()
	s.engine("run", "notes", "--thread", "a", "--input", `{"text": "of a"}`).is(events.Done)
	earlier, _ := os.ReadFile(s.firstBlock("FG_EVENTS"))
	s.engine("run", "notes", "--thread", "a").is(events.Done)
	later, _ := os.ReadFile(s.firstBlock("FG_EVENTS"))
	eventually(t, "the inventory", func() bool {
		inventory, _ := os.ReadFile(filepath.Join(s.data, "foldgraph.open"))
		return bytes.Contains(inventory, fmt.Appendf(nil, `"size":%d,`, len(later)))
	})
	service.kill()
	s.copyOf(t).replay("verify").ok()
	s.editFile(s.firstBlock("FG_EVENTS"), func([]byte) []byte { return earlier })
	s.replay("state", "a").exits(1, "its last messages are lost")
}

// fill runs threads with inputs of each size, until the store refuses one.
func (s *site) fill(run func(args ...string) *exited, sizes ...int) (done []string) {
	s.t.Helper()
	graph := s.write("notes.yaml", notesGraph)
	for i := 0; len(sizes) > 0; i++ {
		thread, input := fmt.Sprint("t", i), s.write("input.json", `{"text": "`+strings.Repeat("x", sizes[0])+`"}`)
		if out := run("run", graph, "--thread", thread, "--input", "@"+input); out.code == 0 && i < 200 {
			done = append(done, thread)
		} else {
			out.exits(1, "the store is full")
			sizes = sizes[1:]
		}
	}
	return done
}

func (s *site) wantDone(threads []string) {
	s.t.Helper()
	listing := s.replay("threads", "--json", "--status", "done").ok().stdout
	for _, thread := range threads {
		if !strings.Contains(listing, `"`+thread+`"`) {
			s.t.Fatalf("%s is not among %s", thread, listing)
		}
	}
	s.replay("verify").ok()
}

func TestAStoreAtItsLimitCanBeDeletedFrom(t *testing.T) {
	t.Parallel()
	for _, name := range []string{"embedded", "served by another process", "existing server"} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := newSite(t)
			switch name {
			case "served by another process":
				s.start("engine", "serve", "--max-store", "200KB").firstLine()
			case "existing server":
				s = s.withEnv("NATS_URL=" + natstest.NewServer(t).URL())
			}
			limited := func(args ...string) *exited { return s.engine(append(args, "--max-store", "200KB")...) }
			done := s.fill(limited, 60<<10, 3<<10)
			s.wantDone(done)
			limited("delete", done[0], "--reason", strings.Repeat("larger than any room that is left ", 100)).ok()
			limited("run", "notes.yaml", "--thread", "again", "--input", `{"text": "fits"}`).is(events.Done)
			s.wantDone(append(done[1:], "again"))
		})
	}
}

func TestAFullDisk(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	disk := filepath.Dir(s.write("disk/empty", ""))
	if output, err := exec.Command("mount", "-t", "tmpfs", "-o", "size=40m", "tmpfs", disk).CombinedOutput(); err != nil {
		t.Skipf("this user cannot mount a small disk: %v: %s", err, output)
	}
	t.Cleanup(func() { _ = exec.Command("umount", "-l", disk).Run() })
	s = s.withEnv("FOLDGRAPH_DATA=" + filepath.Join(disk, "data"))
	done := s.fill(s.engine, 6<<20)
	s.wantDone(done)

	service := s.start("engine", "serve")
	service.firstLine()
	if os.WriteFile(filepath.Join(disk, "other"), make([]byte, 40<<20), 0o600) == nil {
		t.Fatal("the disk is not full")
	}
	again := []string{"run", "notes.yaml", "--input", "@" + s.write("input.json", `{"text": "`+strings.Repeat("x", 1<<20)+`"}`)}
	s.engine(again...).exits(1, "the store is full")
	service.kill()
	s.wantDone(done)
	s.engine("delete", done[0]).ok()
	s.engine("delete", done[1]).ok()
	s.engine("delete", done[2]).ok()
	s.engine(again...).is(events.Done)
	s.wantDone(done[3:])
}

// A limit on the size of files fails writes while the disk seems to have room, as a quota does.
func TestAFailedWriteIsAnErrorAndLosesNothing(t *testing.T) {
	t.Parallel()
	if runtime.GOOS == "windows" {
		t.Skip("Windows has no limit on a process's files")
	}
	s := newSite(t)
	graph, input := s.write("notes.yaml", notesGraph), s.write("input.json", `{"text": "`+strings.Repeat("x", 300<<10)+`"}`)
	var done []string
	for i := 0; ; i++ {
		thread := fmt.Sprint("t", i)
		out := s.start("sh", "-c", `ulimit -f 2048; exec "$0" "$@"`, binary("engine"), "run", graph, "--thread", thread, "--input", "@"+input).wait()
		if out.code != 0 || i > 10 {
			out.exits(1, "file too large", "the store is full")
			break
		}
		done = append(done, thread)
	}
	s.engine("run", graph, "--thread", "again", "--input", "@"+input).is(events.Done)
	s.wantDone(append(done, "again"))
}

var formatNumber = regexp.MustCompile(`"(v|format)":\d+`)

func TestANewerFormatIsRefused(t *testing.T) {
	t.Parallel()
	s, ctx := notesSite(t), t.Context()
	newer := func(data []byte) []byte { return formatNumber.ReplaceAll(data, []byte(`"$1":99`)) }
	check := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	export := s.write("a.jsonl", string(newer([]byte(s.replay("export", "a").ok().stdout))))
	s.replay("state", "--file", export).exits(1, "upgrade foldgraph")
	newSite(t).engine("import", export).exits(2, "upgrade foldgraph")

	store := natstest.Open(t, streams.Config{Dir: s.data})
	head, err := store.Head(ctx, events.KeyOf("b"))
	check(err)
	_, err = store.Commit(ctx, events.KeyOf("b"), streams.Commit{Expect: head.Seq, Record: newer(head.Data)})
	check(err)
	check(store.PutDefinition(ctx, "next", []byte(`{"format":99}`)))
	check(store.Deploy(ctx, streams.Deployment{Graph: "notes", Version: "next"}))
	memory, err := store.JetStream().Stream(ctx, "FG_MEMORY")
	check(err)
	item, err := memory.GetLastMsgForSubject(ctx, "fg.memory.item.>")
	check(err)
	_, err = store.JetStream().Publish(ctx, item.Subject, newer(item.Data))
	check(err)
	for _, args := range [][]string{
		{"replay", "state", "b"}, {"replay", "history", "b"}, {"replay", "verify"}, {"replay", "threads"},
		{"engine", "resume", "b"}, {"engine", "run", "notes.yaml", "--thread", "b"}, {"engine", "delete", "b"}, {"engine", "run", "notes"},
		{"engine", "memory", "get", "ns", "key"}, {"engine", "memory", "put", "ns", "key", "1"}, {"engine", "memory", "search", "ns"},
	} {
		s.start(args[0], args[1:]...).wait().exits(1, "upgrade foldgraph")
	}
	s.replay("verify", "a").ok()
	check(store.Close())

	s.editFile(filepath.Join(s.data, "foldgraph.json"), newer)
	s.replay("state", "a").exits(1, "upgrade foldgraph")
	s.engine("run", "notes.yaml").exits(1, "upgrade foldgraph")
	s.engine("repair").exits(1, "upgrade foldgraph")
}
