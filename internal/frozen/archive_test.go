package frozen

import (
	"archive/zip"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/internal/audit"
	"github.com/foldgraph/foldgraph/internal/ops"
	"github.com/foldgraph/foldgraph/internal/views"
	"github.com/foldgraph/foldgraph/streams"
)

func must[T any](v T, err error) func(*testing.T) T {
	return func(t *testing.T) T {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
		return v
	}
}

func text[T any](t *testing.T, v T) string { return string(must(events.Marshal(v))(t)) }

func extract(t *testing.T, path string, digest events.Digest) (dir string) {
	if got := events.DigestOf(must(os.ReadFile(path))(t)); got != digest {
		t.Fatalf("%s has changed (%s). It stands for users' data: restore it, and mend the code", path, got)
	}
	files, dir := must(zip.OpenReader(path))(t), t.TempDir()
	defer files.Close()
	if err := os.CopyFS(dir, files); err != nil {
		t.Fatal(err)
	}
	return dir
}

func readJSON[T any](t *testing.T, dir, name string) (value T) {
	if err := events.Unmarshal(must(os.ReadFile(filepath.Join(dir, name)))(t), &value); err != nil {
		t.Fatal(err)
	}
	return value
}

func open(t *testing.T, dir string) *ops.Engine {
	return openWith(t, dir, ops.Config{})
}

func openWith(t *testing.T, dir string, config ops.Config) *ops.Engine {
	config.Store = streams.Config{Dir: dir, LazySync: true}
	engine := must(ops.Open(t.Context(), config))(t)
	t.Cleanup(func() { _ = engine.Close() })
	return engine
}

func readFile(t *testing.T, dir, name string) string {
	return string(must(os.ReadFile(filepath.Join(dir, name)))(t))
}

func readHeads(t *testing.T, dir string) []views.Summary {
	return must(audit.ReadHeads("heads.json", strings.NewReader(readFile(t, dir, "heads.json"))))(t)
}
