package e2e

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/internal/audit"
	"github.com/foldgraph/foldgraph/internal/views"
)

const payout = `
name: payout
state: {amount: {}, approved: {}, checked: {}}
nodes:
  check:
    graph:
      state: {checked: {}}
      nodes: {look: {script: '{"checked": True}'}}
      edges: [{from: START, to: look}]
  deadline: {sleep: 3d}
  approve:
    approval: {show: '{"question": "SHOWN" + "-MARK", "amount": state["amount"]}'}
  pay: {script: None, undo: reverse}
  reverse: {script: None}
  book: {script: 'fail("the books are closed") if state["amount"] == 13 else None', retry: {attempts: 1}, on_error: ABORT}
edges:
  - {from: START, to: [check, deadline]}
  - {from: [check, deadline], to: approve, wait: any}
  - {from: approve, to: [pay, END], route: '"pay" if state["approved"] else END'}
  - {from: pay, to: book}
`

func (s *site) askPayout(thread, amount string) {
	s.t.Helper()
	s.write("payout.yaml", payout)
	s.engine("run", "payout.yaml", "--thread", thread, "--actor", "ann", "--input", `{"amount": `+amount+`}`).
		is(events.Interrupted)
}

func (s *site) decidePayout(thread, answer, actor string) {
	s.t.Helper()
	s.engine("resume", thread, "--interrupt", s.state(thread).Interrupts[0].ID,
		"--value", answer, "--actor", actor, "--reason", "note of "+actor)
}

func (s *site) threadsIn(export *exited) (threads []string) {
	s.t.Helper()
	for _, summary := range decode[[]views.Summary](s.withStdin(export.ok().stdout).
		replay("threads", "--file", "-", "--json").ok()) {
		if summary.Owner == "" {
			threads = append(threads, summary.Thread)
		}
	}
	return threads
}

func TestASelectionIsOneFileThatEveryCommandTakes(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.askPayout("early", "1")
	s.askPayout("long", "2")
	s.write("loan.yaml", sealedLoan)
	s.engine("run", "loan.yaml", "--thread", "other", "--input", `{"customer": 1}`).ok()
	listed := decode[[]views.Summary](s.replay("threads", "--graph", "loan", "--json").ok())
	middle := listed[0].LastActivity.String()
	s.decidePayout("long", "true", "bob")
	s.askPayout("late", "3")
	s.write("checkpoint.txt", s.engine("seal", "--key", "seal.key").ok().stdout)

	for flags, want := range map[string][]string{
		"--since 2000-01-01":               {"early", "late", "long", "other"},
		"--graph payout --since " + middle: {"late", "long"},
		"--graph payout --until " + middle: {"early", "long"},
		"--graph none":                     nil,
	} {
		if got := s.threadsIn(s.replay(strings.Fields("export " + flags)...)); !slices.Equal(got, want) {
			t.Errorf("%s exports %v, want %v", flags, got, want)
		}
	}
	export := s.replay("export", "--graph", "payout").ok().stdout
	s.write("all.jsonl", "\uFEFF"+strings.ReplaceAll(export, "\n", "\r\n"))
	for _, line := range []string{
		"history long --json", "state early --step 0", "diff long 0 2", "blame long approved", "try payout.yaml",
		"export late", "export --graph payout",
	} {
		args := strings.Fields(line)
		want := s.replay(args...).ok().stdout
		if got := s.replay(append(args, "--file", "all.jsonl")...).ok().stdout; got != want {
			t.Errorf("replay %s gives, of the file:\n%s\nand of the store:\n%s", line, got, want)
		}
	}
	s.replay("history", "--file", "all.jsonl").exits(2, "THREAD is missing")
	s.replay("events", "--file", "all.jsonl", "--json").ok().prints(`"thread":"early"`, `"thread":"long"`)
	report := decode[audit.Report](s.verifySealed("--file", "all.jsonl", "--json").ok())
	if report.Threads != 6 || report.Sealed != 6 {
		t.Errorf("verify gives %+v", report)
	}

	s.write("one.jsonl", s.replay("export", "long").ok().stdout)
	s.engine("import", "one.jsonl", "--data", "copy").ok()
	s.engine("import", "all.jsonl", "--data", "copy").exits(1, `"long"`, "--skip-existing")
	s.replay("state", "early", "--data", "copy").exits(1, "unknown thread")
	imported := decodeLines[events.Result](s.engine("import", "all.jsonl", "--data", "copy", "--skip-existing").ok())
	if len(imported) != 2 {
		t.Errorf("it has imported %+v", imported)
	}
	s.write("heads.json", s.replay("threads", "--data", "copy", "--json").ok().stdout)
	s.replay("verify", "--against", "heads.json").ok().prints("still in their chains: 6")

	lines := slices.Collect(strings.Lines(export))
	ends := func(line string) bool { return strings.HasPrefix(line, `{"type":"manifest"`) }
	first := slices.IndexFunc(lines, ends)
	s.write("fewer.jsonl", strings.Join(lines[:first+1], "")+lines[len(lines)-1])
	s.write("cut.jsonl", strings.Join(lines[:first+1], ""))
	s.write("edited.jsonl", strings.Replace(export, `"amount":2`, `"amount":9`, 1))
	for file, cause := range map[string]string{
		"fewer.jsonl": "3 threads were exported, and the file has 1", "cut.jsonl": "cut short", "edited.jsonl": `"long"`,
	} {
		s.replay("verify", "--file", file).exits(1, cause)
		s.replay("state", "early", "--file", file).exits(1, cause)
		s.engine("import", file, "--data", "none").exits(2, cause)
	}
}

// report returns the page, and wants an exit status.
func (s *site) report(status int, args ...string) string {
	s.t.Helper()
	s.replay(append([]string{"report", "--out", "report.html"}, args...)...).exits(status)
	page, err := os.ReadFile(filepath.Join(s.dir, "report.html"))
	noError(s.t, err)
	return string(page)
}

// wantSection looks at the part of a page that is about a thread, or for "" at its top. A word after ! must be absent.
func wantSection(t *testing.T, page, thread string, words ...string) {
	t.Helper()
	parts := strings.Split(page, "<section")
	at := max(0, slices.IndexFunc(parts, func(p string) bool { return strings.Contains(p, "Thread <bdi>"+thread+"<") }))
	if at == 0 && thread != "" {
		t.Fatalf("the page lacks %q:\n%s", thread, page)
	}
	for _, word := range words {
		if text, absent := strings.CutPrefix(word, "!"); strings.Contains(parts[at], text) == absent {
			t.Errorf("want %q of %q:\n%s", word, thread, parts[at])
		}
	}
}

func TestAReportTellsWhatVerifiesAndNothingElse(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	for thread, amount := range map[string]string{"yes": "4711", "no": "2", "undone": "13", "erased": "9876"} {
		s.askPayout(thread, amount)
	}
	s.engine("seal", "--key", "seal.key").ok()
	s.engine("update", "no", "--values", `{"amount": 555}`, "--override", "--reason", "asked for more", "--actor", "dan").ok()
	s.engine("resume", "no").is(events.Interrupted)
	s.decidePayout("no", "false", "cat")
	for _, thread := range []string{"yes", "undone", "erased"} {
		s.decidePayout(thread, "true", "bob")
	}
	s.engine("delete", "erased", "--erase", "--actor", "eve", "--reason", "on request").ok()
	page := s.report(0, "yes", "--key", "seal.key.pub")
	wantSection(t, page, "", "not all is sealed yet")
	wantSection(t, page, "yes", "Not sealed", "nor for the outcome")

	wantSection(t, s.report(0, "erased", "--key", "seal.key.pub"), "", "not all is sealed yet")

	checkpoint := s.engine("seal", "--key", "seal.key").ok().stdout
	s.write("checkpoint.txt", checkpoint)
	trusting := []string{"--graph", "payout", "--key", "seal.key.pub", "--against", "checkpoint.txt"}
	page = s.report(0, trusting...)
	wantSection(t, page, "", "<b>Verified</b>", "4 threads", "declined</span> by <bdi>cat",
		"approved</span> by <bdi>bob", "not answered", strings.Split(checkpoint, "\n")[0])
	wantSection(t, page, "yes", "ann", "4711", "Approved", "bob", "claimed", "note of bob", "Was shown", "SHOWN-MARK",
		"Abandoned</b>: <bdi>deadline", "Outcome: Finished", "covered by the auditor", "!Not sealed", "!Override")
	wantSection(t, page, "no", "Override", "dan", "asked for more", "555", "Declined", "cat")
	wantSection(t, page, "undone", "the books are closed", "Undone</b>: <bdi>pay", "and undone")
	wantSection(t, page, "erased", "the sealer", "Approved", "bob", "Erased", "eve", "!9876<", "!note of bob")
	wantSection(t, s.report(0, "erased"), "erased", "the sealer", "No seal was checked")
	wantSection(t, s.report(0, "yes"), "", "not checked against a seal", "!<b>Verified")
	s.replay("report", "never").exits(1, "unknown thread")

	export := s.replay("export", "--graph", "payout").exits(0, "1 deleted thread").stdout
	s.write("edited.jsonl", strings.Replace(export, `"amount":4711`, `"amount":4712`, 1))
	page = s.report(1, append(trusting, "--file", "edited.jsonl")...)
	wantSection(t, page, "", "Verification failed", "1 of 3 threads", "!<b>Verified")
	wantSection(t, page, "yes", "Not verified", "edited", "!4712<", "!bob", "!Approved")
	wantSection(t, page, "no", "Declined", "covered by the auditor")

	s.write("yes.jsonl", s.replay("export", "yes").ok().stdout)
	s.engine("import", "yes.jsonl", "--data", "other").ok()
	s.engine("seal", "--key", "other.key", "--data", "other").ok()
	for _, source := range [][]string{{"yes"}, {"--file", "yes.jsonl"}} {
		page = s.report(1, append(source, "--key", "other.key.pub")...)
		wantSection(t, page, "yes", "another key signed it", "!bob", "!Approved")
	}
}
