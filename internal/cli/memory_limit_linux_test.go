//go:build !race

// The race detector cannot start under ulimit -v.

package cli

import (
	"os"
	"os/exec"
	"runtime"
	"runtime/debug"
	"slices"
	"testing"
)

// With a new release of Go this fails, until trimmedRuntime names it.
func TestTheHeapHasMostOfAnAddressCap(t *testing.T) {
	const capped = "FOLDGRAPH_TEST_CAPPED"
	if os.Getenv(capped) == "" {
		child := exec.Command("sh", "-c", `ulimit -v 2097152 && exec "$0" -test.run "$1"`, os.Args[0], t.Name())
		child.Env = append(os.Environ(), capped+"=1", "GOMEMLIMIT=", "GOMAXPROCS=2")
		if out, err := child.CombinedOutput(); err != nil {
			t.Fatalf("%v\n%.2000s", err, out)
		}
		return
	}
	steerCollector()
	if limit := debug.SetMemoryLimit(-1); limit > 3<<29 {
		t.Errorf("the collector keeps to %d MiB", limit>>20)
	}
	var held [][]byte
	for range 1400 / 50 {
		held = append(held, make([]byte, 50<<20))
	}
	debug.FreeOSMemory() // which walks the indexes
	runtime.KeepAlive(held)
}

func TestOnlyTheInsidesOfLargeReservationsAreGivenBack(t *testing.T) {
	const maps = `00400000-01400000 r-xp 00000000 fe:00 11 /usr/bin/engine
10000000-14000000 ---p 00000000 00:00 0
20000000-30000000 rw-p 00000000 00:00 0
30000000-40000000 ---p 00000000 fe:00 12 /usr/lib/large.so
40000000-50000000 ---p 00000000 00:00 0
50001000-60000000 ---p 00000000 00:00 0 [anon: Go: page summary]
`
	if got, want := unusedIndexes(maps), []addressSpan{{0x40100000, 0x4ff00000}, {0x50101000, 0x5ff00000}}; !slices.Equal(got, want) {
		t.Errorf("got %x, want %x", got, want)
	}
}
