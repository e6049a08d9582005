package views_test

import (
	"iter"
	"testing"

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
