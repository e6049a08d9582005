package sim

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// plantedBug is a set of edits to the real code, and the check that must find it.
type plantedBug struct {
	name, check string
	edits       []edit
}

// edit replaces text that occurs once in a package. In the new text, BUG is true while the bug is
// switched on, so one build holds all the bugs.
type edit struct{ pkg, sound, broken string }

const (
	foldPackage    = "fold"
	historyPackage = "internal/history"
	runnerPackage  = "internal/service"
	wakerPackage   = "internal/waker"
)

var plantedBugs = []plantedBug{
	{"tasks are undone in the order in which they ran", checkUndo, []edit{{
		foldPackage, "slices.Reverse(once)", "if !BUG { slices.Reverse(once) }",
	}}},
	{"a fork owes what it has copied", checkUndo, []edit{{
		foldPackage, "Created: r.Time, Labels: t.control.Labels,",
		"Owed: map[bool][]Debt{true: t.control.Owed}[BUG], Created: r.Time, Labels: t.control.Labels,",
	}}},
	{"a race goes to the first task that has a write", checkRace, []edit{{
		foldPackage, "return cmp.Compare(c.tasks[x].finishedAt(),",
		"if BUG && c.tasks[x].fixedFinish()+c.tasks[y].fixedFinish() == 0 { return 0 }; " +
			"return cmp.Compare(c.tasks[x].finishedAt(),",
	}}},
	{"a signal node that loses keeps its signal", checkSignals, []edit{{
		foldPackage, "task.phase, task.signal, task.forwarded = abandoned, nil, nil",
		"task.phase, task.forwarded = abandoned, nil; if !BUG { task.signal = nil }",
	}}},
	{"a commit expects whatever head there is", checkChain, []edit{{
		runnerPackage, "seq, err := l.s.Log.Commit(",
		"if BUG { head, _ := l.s.Log.Head(l.s.ctx, l.key); commit.Expect = head.Seq }; seq, err := l.s.Log.Commit(",
	}}},
	{"a subgraph hands its writes back twice", checkFolded, []edit{{
		foldPackage, "t.export(made.Contributions)",
		"if BUG { t.export(made.Contributions) }; t.export(made.Contributions)",
	}}},
	{"a snapshot forgets the run", checkReplay, []edit{{
		foldPackage, "control: c.Control",
		"control: func() control { if BUG { c.Control.Current = events.Run{} }; return c.Control }()",
	}}},
	{"a call that loses its race is acknowledged", checkKept, []edit{{
		runnerPackage, "case !stored:", "case !stored && !BUG:",
	}}},
	{"an enqueued run's request ID is forgotten", checkOnce, []edit{{
		foldPackage, `r.Origin.Request; id != ""`,
		`r.Origin.Request; id != "" && !(BUG && r.Type == events.TypeEnqueue)`,
	}}},
	{"a load skips the writes that no record names", checkStart, []edit{{
		historyPackage, "return t, r.readOpenWrites(", "if BUG { return t, nil }; return t, r.readOpenWrites(",
	}}},
	{"a node gets one slot too many", checkConcurrency, []edit{{
		foldPackage, "a.tasks[held[0]].node.Concurrency",
		"a.tasks[held[0]].node.Concurrency + map[bool]int{true: 1}[BUG]",
	}}},
	{"a write that reaches a deleted thread stays", checkDeleted, []edit{{
		runnerPackage, "if late == 0 {", "if late == 0 || BUG {",
	}}},
	{"a parked thread sets no timer to look for lost tasks", checkEnds, []edit{{
		runnerPackage, "due = recheck\n", "if !BUG { due = recheck }\n",
	}}},
	{"the waker acknowledges a runner's record at once", checkEnds, []edit{{
		wakerPackage, "case latest && !record.NeedsWork():",
		"case latest && (!record.NeedsWork() || BUG && record.ByRunner()):",
	}}},
	{"a signal is dropped with the run before the one that it is for", checkSignals, []edit{{
		foldPackage, "if !forCurrent && !forQueued", "if !forCurrent && (!forQueued || BUG)",
	}}},
	{"a signal that no run took is not reported", checkSignals, []edit{{
		foldPackage, "unused = append(unused, s)", "if !BUG { unused = append(unused, s) }",
	}}},
	{"a queued run drops an open question", checkAnswers, []edit{{
		foldPackage, "waits := t.paused()", "waits := !BUG && t.paused()",
	}}},
	{"an answer without an ID goes to whichever question is open", checkAnswers, []edit{{
		foldPackage, "return actor != giver", "return actor != giver && !BUG",
	}}},
	{"a subgraph goes on after its owner's cancel", checkCancel, []edit{
		{runnerPackage, "if len(children) > 0 {", "if len(children) > 0 && !BUG {"},
		{runnerPackage, "return awaited && from <= now()", "return awaited && from <= now() || BUG"},
	}},
	{"a cancel leaves its tasks in their queue", checkCancel, []edit{{
		runnerPackage, "if len(tickets) > 0 {", "if len(tickets) > 0 && !BUG {",
	}}},
}

// TestPlantedBugsStillApply tells at once of a change that has moved a bug's place.
func TestPlantedBugsStillApply(t *testing.T) {
	for _, bug := range plantedBugs {
		for _, e := range bug.edits {
			e.locate(t)
		}
	}
}

// locate returns the path and the text of the file that the edit is for.
func (e edit) locate(t *testing.T) (path, source string) {
	t.Helper()
	dir, err := filepath.Abs(filepath.Join("..", "..", filepath.FromSlash(e.pkg)))
	must(t, err)
	files, err := filepath.Glob(filepath.Join(dir, "*.go"))
	must(t, err)
	places := 0
	for _, file := range files {
		data, err := os.ReadFile(file)
		must(t, err)
		if count := strings.Count(string(data), e.sound); count > 0 && !strings.HasSuffix(file, "_test.go") {
			path, source, places = file, string(data), places+count
		}
	}
	if places != 1 {
		t.Fatalf("%s has %q %d times; plant its bug anew in planted_test.go", e.pkg, e.sound, places)
	}
	return path, source
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
