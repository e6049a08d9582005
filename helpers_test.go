package foldgraph_test

import (
	"context"
	"errors"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	"go.uber.org/goleak"

	"github.com/foldgraph/foldgraph"
	"github.com/foldgraph/foldgraph/foldgraphtest"
)

// Every engine that a test or an example opens must leave no goroutine when it is closed.
func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

type (
	task   = *foldgraph.Task
	none   = struct{}
	object = map[string]any
)

func open(t *testing.T, options ...foldgraph.Option) (context.Context, *foldgraph.Engine) {
	t.Parallel()
	return t.Context(), foldgraphtest.Open(t, options...)
}

// openDir opens one of several engines on a directory.
func openDir(t testing.TB, dir string) *foldgraph.Engine {
	e := must(foldgraph.Open(t.Context(), foldgraph.Data(dir), foldgraph.LazySync()))
	t.Cleanup(func() { check(e.Close()) })
	return e
}

func check(err error) {
	if err != nil {
		panic(err)
	}
}

func must[T any](value T, err error) T {
	check(err)
	return value
}

func same[T any](t testing.TB, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got, cmpopts.EquateEmpty()); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}

func failsWith(t testing.TB, err error, code string, mentions ...string) {
	t.Helper()
	if failure, ok := errors.AsType[*foldgraph.Error](err); !ok || string(failure.Code) != code {
		t.Fatalf("want %s, got %v", code, err)
	}
	says(t, err, mentions...)
}

func is(t testing.TB, err, want error, mentions ...string) {
	t.Helper()
	if !errors.Is(err, want) {
		t.Fatalf("want %q, got %v", want, err)
	}
	says(t, err, mentions...)
}

func says(t testing.TB, err error, mentions ...string) {
	t.Helper()
	for _, mention := range mentions {
		if !strings.Contains(err.Error(), mention) {
			t.Errorf("%q is not in:\n%v", mention, err)
		}
	}
}

func errorOf[T any](_ T, err error) error { return err }

// plain is a node that cannot fail.
func plain[In, Out any](f func(In) Out) foldgraph.Func[In, Out] {
	return func(_ context.Context, _ task, in In) (Out, error) { return f(in), nil }
}

// returns is a node that reads nothing.
func returns[Out any](out Out) foldgraph.Func[none, Out] { return plain(func(none) Out { return out }) }

// single is a graph of one node.
func single[S, In, Out any](name string, run foldgraph.Func[In, Out], options ...foldgraph.NodeOption) *foldgraph.Graph[S] {
	b := foldgraph.New[S](name, foldgraph.CodeVersion("1"))
	b.Edge(foldgraph.Start, foldgraph.Node(b, "only", run, options...))
	return must(b.Build())
}

type logged struct {
	Log []string `json:"log" fold:"append"`
}

func logs(lines ...string) logged { return logged{lines} }

type checkpoint struct {
	Step   int
	Values object
	Next   []string
	Writes []foldgraph.Write
}

func historyOf[S any](t testing.TB, g *foldgraph.Graph[S], e *foldgraph.Engine, thread string) (all []checkpoint) {
	for c, err := range g.History(t.Context(), e, thread) {
		check(err)
		all = append(all, checkpoint{c.Step, c.Values(), c.Next, c.Writes()})
	}
	return all
}
