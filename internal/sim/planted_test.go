//go:build planted

package sim

import (
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

// planted are bugs, as edits of the real code, each with the check that must find it.
var planted = []struct{ name, file, sound, broken, check string }{
	{
		"a commit expects whatever head there is", "internal/service/log.go",
		"Expect: t.RecordSeq,", "Expect: func() uint64 { head, _ := a.s.Log.Head(a.s.ctx, a.key); return head.Seq }(),", checkChain,
	},
	{
		"a subgraph hands its input back", "fold/barrier.go",
		"if r.Source != events.SourceInput {\n\t\tt.export(", "{\n\t\tt.export(", checkFolded,
	},
	{
		"a snapshot forgets the run", "fold/snapshot.go",
		"control: c.Control}", "control: control{Queue: c.Control.Queue, Requests: c.Control.Requests, CallID: c.Control.CallID}}", checkReplay,
	},
	{
		"a call that loses its race is acknowledged", "internal/service/operation.go",
		"if proposal == nil || stored && !op.repeats {", "if proposal == nil || !op.repeats {", checkKept,
	},
	{
		"an enqueued run's request ID is forgotten", "fold/thread.go",
		`if id := r.Origin.Request; id != "" {`, `if id := r.Origin.Request; id != "" && r.Type != events.TypeEnqueue {`, checkOnce,
	},
	{
		"a load skips the writes that no record names", "internal/history/thread.go",
		"return t, r.readOpenWrites(ctx, t)", "return t, nil", checkStart,
	},
	{
		"a node gets one slot too many", "fold/agenda.go",
		"a.tasks[held[0]].node.Concurrency)", "a.tasks[held[0]].node.Concurrency+1)", checkConcurrency,
	},
	{
		"a write that reaches a deleted thread stays", "internal/service/log.go",
		"if late == 0 {", "if true {", checkDeleted,
	},
	{
		"a parked thread sets no timer to look for lost tasks", "internal/service/park.go",
		"due = recheck\n", "_ = recheck\n", checkEnds,
	},
}

var finding = regexp.MustCompile(`seed (\d+) breaks "([^"]+)"`)

// TestPlantedBugsAreFound builds the simulation with one file replaced, and changes none on disk.
func TestPlantedBugsAreFound(t *testing.T) {
	for _, bug := range planted {
		t.Run(bug.name, func(t *testing.T) {
			overlay := plant(t, bug.file, bug.sound, bug.broken)
			output, _ := exec.CommandContext(t.Context(), "go", "test", "-overlay", overlay, "-vet=off", "-count=1", "-cpu=1", // it is meant to fail
				"-run", "^TestSimulation$", ".", "-seeds=10000", "-failures=1").CombinedOutput()
			found := finding.FindStringSubmatch(string(output))
			if found == nil || found[2] != bug.check {
				t.Fatalf("want a seed that breaks %q, got:\n%s", bug.check, output)
			}
			t.Log(found[0])
		})
	}
}

// plant returns the path of an overlay for the go command.
func plant(t *testing.T, file, sound, broken string) string {
	must := func(err error) {
		if err != nil {
			t.Fatal(err)
		}
	}
	path, err := filepath.Abs(filepath.Join("..", "..", filepath.FromSlash(file)))
	must(err)
	source, err := os.ReadFile(path)
	must(err)
	if n := strings.Count(string(source), sound); n != 1 {
		t.Fatalf("%s has %q %d times; plant this bug anew", file, sound, n)
	}
	dir := t.TempDir()
	edited, overlay := filepath.Join(dir, "edited.go"), filepath.Join(dir, "overlay.json")
	must(os.WriteFile(edited, []byte(strings.Replace(string(source), sound, broken, 1)), 0o600))
	replacement, err := json.Marshal(map[string]map[string]string{"Replace": {path: edited}})
	must(err)
	must(os.WriteFile(overlay, replacement, 0o600))
	return overlay
}
