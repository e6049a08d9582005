package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"unicode"

	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/internal/views"
)

// gatedGraph runs until it gets the signal "go".
const gatedGraph = `
name: gated
state:
  log: {type: list, reducer: append}
  opened: {}
nodes:
  before: {script: '{"log": ["before"]}'}
  gate: {signal: go, response: '{"opened": reply}'}
  after: {script: '{"log": ["after"]}'}
edges:
  - {from: START, to: before}
  - {from: before, to: gate}
  - {from: gate, to: after}
`

func readingCommands(thread, field, graph string) [][]string {
	return [][]string{
		{"threads"}, {"history", thread}, {"history", thread, "--no-values"}, {"state", thread}, {"state", thread, "--step", "0"},
		{"state", thread, "--at", "2999-01-01"}, {"diff", thread, "0", "last"}, {"blame", thread, field},
		{"verify"}, {"try", graph}, {"export", thread}, {"events", thread}, {"events"},
	}
}

func TestReplayBesideARunningEngine(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	graph := s.write("gated.yaml", gatedGraph)
	follower := s.start("replay", "events", "t", "--follow", "--json")
	engine := s.start("engine", "run", graph, "--thread", "t")
	eventually(t, "the run to reach its gate", func() bool { return strings.Contains(follower.stdout.String(), `"kind":"signal"`) })

	stored := s.replay("events", "--json").ok().stdout
	for _, args := range readingCommands("t", "log", graph) {
		s.replay(args...).ok()
	}
	if now := s.replay("events", "--json").ok().stdout; now != stored {
		t.Fatalf("reading changed the log from\n%s\nto\n%s", stored, now)
	}
	running := decode[[]views.Summary](s.replay("threads", "--json", "--status", "running").ok())
	if len(running) != 1 || running[0].Waiting[0].Name != "go" || running[0].Head != s.state("t").Head {
		t.Fatalf("got %+v", running)
	}
	s.replay("rewind", "t", "--step", "0").exits(1, "running")
	s.replay("fork", "t", "--step", "1", "--to", "u", "--json").is(events.Interrupted)

	s.engine("signal", "t", "go", "--value", "7", "--actor", "bank").ok()
	head := engine.wait().is(events.Done).Head
	eventually(t, "the follower to see the end", func() bool { return strings.Contains(follower.stdout.String(), string(head)) })
	if story := s.replay("history", "t").ok().stdout; !strings.Contains(story, "signal go 7 by bank") {
		t.Fatalf("got %s", story)
	}
	follower.signal(os.Interrupt)
	var types []any
	for _, event := range decodeLines[map[string]any](follower.wait().ok()) {
		types = append(types, event["type"])
	}
	wantJSON(t, types, `["barrier", "write", "barrier", "signal", "write", "barrier", "write", "barrier"]`)
}

func TestReplayCreatesNoStore(t *testing.T) {
	t.Parallel()
	s, graph := newSite(t), repoPath("examples/report.yaml")
	s.replay("verify").exits(0, "no foldgraph store")
	wantJSON(t, decode[[]any](s.replay("threads", "--json").exits(0, "no foldgraph store")), `[]`)
	s.replay("events").exits(0, "no foldgraph store")
	for _, args := range [][]string{
		{"history", "t"}, {"state", "t"}, {"events", "t"}, {"diff", "t", "0", "1"}, {"blame", "t", "f"}, {"export", "t"}, {"try", graph},
		{"verify", "t"}, {"verify", "--against", "-"}, {"fork", "t", "--step", "0", "--to", "u"}, {"rewind", "t", "--step", "0"},
	} {
		s.withStdin("[]").replay(args...).exits(1, "no foldgraph store")
	}
	if entries, err := os.ReadDir(s.dir); err != nil || len(entries) > 0 {
		t.Fatalf("the directory holds %v: %v", entries, err)
	}
}

func TestAnExportAnswersAsItsStoreDoes(t *testing.T) {
	t.Parallel()
	s, auditor, graph := newSite(t), newSite(t), repoPath("examples/report.yaml")
	s.engine("run", graph, "--thread", "t", "--input", `{"topics": ["a", "b"]}`).ok()
	text := s.replay("export", "t").ok().stdout
	file := s.write("t.jsonl", text)
	for _, args := range readingCommands("t", "results", graph) {
		got := auditor.replay(append(args, "--file", file)...).ok().stdout
		if want := s.replay(args...).ok().stdout; got != want && args[0] != "events" { // whose sequences are a file's lines
			t.Errorf("%v\ngot  %s\nwant %s", args, got, want)
		}
	}
	for _, args := range [][]string{{"blame", "results"}, {"diff", "0", "last"}} {
		if got, want := auditor.replay(append(args, "--file", file)...).ok().stdout, s.replay(slices.Insert(args, 1, "t")...).ok().stdout; got != want {
			t.Errorf("%v without its thread\ngot  %s\nwant %s", args, got, want)
		}
	}
	auditor.replay("verify", "--file", file).exits(0, string(s.state("t").Head))
	before, after, _ := strings.Cut(text, `"summary":"ok:a`)
	edited, line := auditor.withStdin(before+`"summary":"ok:x`+after), fmt.Sprintf("line %d:", strings.Count(before, "\n")+1)
	edited.replay("verify", "--file", "-").exits(1, `thread "t", step 2, `+line, "edited")
	edited.replay("state", "--file", "-").exits(1, line)
	auditor.withStdin(text[:len(text)/2]).replay("verify", "--file", "-").exits(1, "line ")
	if _, err := os.Stat(auditor.data); err == nil {
		t.Fatal("reading a file made a store")
	}
}

func TestReplayKeepsControlCharactersFromTheTerminal(t *testing.T) {
	t.Parallel()
	const escaped, raw = `\u001b[2J\u009b\u202e\u007f\r`, "\x1b[2J\u009b\u202e\x7f\r"
	s, thread := newSite(t), "t"+raw
	definition := strings.ReplaceAll(`{"name": "hostile", "state": {"v": {"reducer": "merge"}},
		"nodes": {"ask": {"script": "{'v': {'a': interrupt(state['v'])}}"}, "break": {"script": "fail(state['v']['a'])"}},
		"edges": [{"from": "START", "to": "ask"}, {"from": "ask", "to": "break"}]}`, "\t", "")
	graph := s.write("hostile.json", definition)
	s = s.withEnv("FOLDGRAPH_ACTOR=" + raw)
	s.engine("run", graph, "--thread", thread, "--reason", raw, "--input", fmt.Sprintf(`{"v": {"%[1]s": "%[1]s"}}`, escaped)).ok()
	s.engine("resume", thread, "--reason", raw, "--value", `"`+escaped+`"`).exits(1)
	other := s.write("other.json", strings.Replace(definition, `"reducer": "merge"`, `"reducer": "last"`, 1))
	commands := append(readingCommands(thread, "v", other), []string{"state", "no" + raw}, []string{"blame", thread, raw}, []string{"rewind", thread, "--step", "0"})
	for _, args := range commands {
		for _, form := range []string{"--json=false", "--json"} {
			out := s.replay(append(args, form)...)
			if out.code == 2 && args[0] != "blame" || out.stdout+out.stderr == "" ||
				strings.ContainsFunc(out.stdout+out.stderr, func(r rune) bool { return r != '\n' && unicode.IsControl(r) || r == 0x202e }) {
				t.Errorf("%q", out)
			}
		}
	}
	wantJSON(t, decode[[]views.Summary](s.replay("threads", "--json"))[0].Thread, `"t`+escaped+`"`)
}

func TestARestoredBackupGoesOn(t *testing.T) {
	t.Parallel()
	s, restored := newSite(t), newSite(t)
	graph := s.write("ask.yaml", "name: ask\nstate: {a: {}}\nnodes: {ask: {script: '{\"a\": interrupt(\"?\")}'}}\nedges: [{from: START, to: ask}]\n")
	s.engine("run", graph, "--thread", "t").is(events.Interrupted)
	before := s.write("before.json", s.replay("threads", "--json").ok().stdout)
	if err := os.CopyFS(restored.data, os.DirFS(s.data)); err != nil {
		t.Fatal(err)
	}
	s.engine("resume", "t", "--value", "1").is(events.Done)
	after := s.write("after.json", s.replay("threads", "--json").ok().stdout)
	original := s.start("replay", "events", "--follow") // which holds the port that the copy remembers
	original.firstLine()

	restored.replay("verify", "--against", before).ok()
	restored.replay("verify", "--against", after).exits(1, `thread "t"`, "truncated")
	if err := os.Remove(filepath.Join(s.dir, "ask.yaml")); err != nil {
		t.Fatal(err)
	}
	wantJSON(t, restored.engine("resume", "t", "--value", "2").is(events.Done).Values, `{"a": 2}`)
	wantJSON(t, s.state("t").Values, `{"a": 1}`)
}
