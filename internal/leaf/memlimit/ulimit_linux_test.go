//go:build !race

// The race detector cannot start under a small ulimit.

package memlimit

import (
	"os"
	"os/exec"
	"runtime/debug"
	"testing"
)

func TestTheCollectorKeepsToACap(t *testing.T) {
	const capped = "FOLDGRAPH_TEST_CAPPED"
	if os.Getenv(capped) == "" {
		child := exec.Command("sh", "-c", `ulimit -d 2097152 && exec "$0" -test.run "$1"`, os.Args[0], t.Name())
		child.Env = append(os.Environ(), capped+"=1", "GOMEMLIMIT=", "GOMAXPROCS=2")
		if out, err := child.CombinedOutput(); err != nil {
			t.Fatalf("%v\n%.2000s", err, out)
		}
		return
	}
	Set()
	if limit := debug.SetMemoryLimit(-1); limit > 3<<29 {
		t.Errorf("the collector keeps to %d MiB", limit>>20)
	}
}
