package audit_test

import (
	"iter"
	"strings"
	"testing"

	"github.com/foldgraph/foldgraph/internal/audit"
	"github.com/foldgraph/foldgraph/internal/logtest"
)

var (
	check, wantJSON, wantError, wantMentions = logtest.Check, logtest.WantJSON, logtest.WantError, logtest.WantMentions
	parse, object, encoded                   = logtest.Parse, logtest.Object, logtest.Encoded
)

func must[T any](v T, err error) func(testing.TB) T { return logtest.Must(v, err) }

func all[T any](t testing.TB, items iter.Seq2[T, error]) []T {
	t.Helper()
	return logtest.All(t, items)
}

func readFile(text string) (*audit.File, error) {
	return audit.ReadFile("t.jsonl", strings.NewReader(text))
}

// firstSubgraph is the thread of an owner's first subgraph task.
func firstSubgraph(t *testing.T, w *logtest.World, owner string) string {
	t.Helper()
	for _, step := range all(t, w.Steps(t.Context(), owner)) {
		if len(step.Children) > 0 {
			return step.Children[0]
		}
	}
	t.Fatalf("%q has no subgraph", owner)
	return ""
}
