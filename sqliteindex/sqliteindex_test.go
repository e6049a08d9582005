package sqliteindex_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/foldgraph/foldgraph"
	"github.com/foldgraph/foldgraph/sqliteindex"
)

func TestAProgramThatOnlyRunsGraphsLinksNoSQLite(t *testing.T) {
	packages, err := exec.Command("go", "list", "-deps", "..", "../foldgraphtest").Output()
	if err != nil || strings.Contains(string(packages), "modernc.org") {
		t.Fatalf("%v\n%s", err, packages)
	}
}

func TestAServingEngineKeepsTheFile(t *testing.T) {
	file := filepath.Join(t.TempDir(), "index.db")
	engine, err := foldgraph.Open(t.Context(), foldgraph.Data(t.TempDir()), sqliteindex.Option(file))
	if err != nil {
		t.Fatal(err)
	}
	defer engine.Close()
	if err := engine.Serve(t.Context()); err != nil {
		t.Fatal(err)
	}
	for began := time.Now(); ; time.Sleep(10 * time.Millisecond) {
		data, err := os.ReadFile(file)
		if strings.Contains(string(data), "CREATE TABLE threads") {
			return
		}
		if time.Since(began) > time.Minute {
			t.Fatalf("the file has no tables: %v", err)
		}
	}
}
