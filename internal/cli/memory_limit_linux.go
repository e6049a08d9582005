package cli

import (
	"fmt"
	"math"
	"os"
	"runtime/debug"
	"slices"
	"syscall"
)

// leastRoom keeps the collector from running without a break under a cap that is nearly used up.
const leastRoom = 64 << 20

// spareAddresses starts the program again, if it is linked with the C library and runs
// under ulimit -v. That library reserves 64 MiB for each thread, and soon leaves the heap
// nothing, unless a variable that it reads at the start says otherwise.
func spareAddresses() {
	const arenas = "MALLOC_ARENA_MAX"
	if roomUnder(syscall.RLIMIT_AS, 0) == math.MaxInt64 || os.Getenv(arenas) != "" {
		return
	}
	build, known := debug.ReadBuildInfo()
	program, err := os.Executable()
	if known && err == nil && slices.Contains(build.Settings, debug.BuildSetting{Key: "CGO_ENABLED", Value: "1"}) && os.Setenv(arenas, "1") == nil {
		_ = syscall.Exec(program, os.Args, os.Environ()) // or it goes on with less
	}
}

// processRoom is what ulimit -v and ulimit -d leave for the heap. Both count what is
// mapped and never touched, and the Go runtime reserves over 1 GiB of addresses as it starts.
func processRoom() int64 {
	var addresses, data, other int64
	pages, _ := os.ReadFile("/proc/self/statm") // without it, nothing counts as used
	_, _ = fmt.Sscan(string(pages), &addresses, &other, &other, &other, &other, &data)
	return min(roomUnder(syscall.RLIMIT_AS, addresses), roomUnder(syscall.RLIMIT_DATA, data))
}

func roomUnder(resource int, usedPages int64) int64 {
	var limit syscall.Rlimit
	if syscall.Getrlimit(resource, &limit) != nil || limit.Cur > math.MaxInt64 {
		return math.MaxInt64
	}
	return max(int64(limit.Cur)-usedPages*int64(os.Getpagesize()), leastRoom)
}
