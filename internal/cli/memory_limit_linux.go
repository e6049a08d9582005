package cli

import (
	"fmt"
	"os"
	"runtime"
	"runtime/debug"
	"slices"
	"strings"
	"syscall"
)

const (
	// leastRoom keeps the collector from running without a break under a cap that is nearly used up.
	leastRoom = 64 << 20
	// tightAddresses is the ulimit -v up to which reserved addresses are worth saving.
	tightAddresses = 16 << 30
)

// processRoom is what ulimit -v and ulimit -d leave for the heap. Both count what is mapped and never touched.
func processRoom() int64 {
	var addresses, data, other int64
	pages, _ := os.ReadFile("/proc/self/statm") // without it, nothing counts as used
	_, _ = fmt.Sscan(string(pages), &addresses, &other, &other, &other, &other, &data)
	return min(roomUnder(syscall.RLIMIT_AS, addresses), roomUnder(syscall.RLIMIT_DATA, data))
}

func roomUnder(resource int, usedPages int64) int64 {
	var limit syscall.Rlimit
	if syscall.Getrlimit(resource, &limit) != nil || limit.Cur > uncapped {
		return uncapped
	}
	return max(int64(limit.Cur)-usedPages*int64(os.Getpagesize()), leastRoom)
}

// spareAddresses leaves the heap as much of a tight ulimit -v as it can.
func spareAddresses() {
	if roomUnder(syscall.RLIMIT_AS, 0) <= tightAddresses && hasOneArena() && strings.HasPrefix(runtime.Version(), trimmedRuntime) {
		trimHeapIndexes()
	}
}

// hasOneArena starts the program again, if it is linked with the C library. That reserves
// 64 MiB for each thread, unless a variable that it reads at the start says otherwise.
func hasOneArena() bool {
	const arenas = "MALLOC_ARENA_MAX"
	build, known := debug.ReadBuildInfo()
	if known && !slices.Contains(build.Settings, debug.BuildSetting{Key: "CGO_ENABLED", Value: "1"}) {
		return true
	}
	if program, err := os.Executable(); err == nil && os.Getenv(arenas) == "" {
		_ = syscall.Exec(program, os.Args, append(os.Environ(), arenas+"=1")) // or it goes on with less
	}
	return os.Getenv(arenas) == "1"
}

const (
	// trimmedRuntime is the release of Go whose mpagealloc_64bit.go has been checked against [trimHeapIndexes].
	trimmedRuntime = "go1.26"
	// heapStep is the most that the heap itself has reserved and not yet used.
	heapStep = 64 << 20
	// indexMargin of an index describes 512 GiB of heap, far more than [tightAddresses].
	indexMargin = 1 << 20
)

// trimHeapIndexes gives back over 1 GiB of addresses. The runtime reserves them at its start
// for indexes with an entry for each 4 MiB of the whole address space, and maps only the entries
// of its heap. The heap grows in one piece, so only those next to the mapped ones can come into use.
func trimHeapIndexes() {
	maps, _ := os.ReadFile("/proc/self/maps") // without it, nothing is given back
	for _, span := range unusedIndexes(string(maps)) {
		_, _, _ = syscall.Syscall(syscall.SYS_MUNMAP, span.start, span.end-span.start, 0) // or it goes on with less
	}
}

type addressSpan struct{ start, end uintptr }

// unusedIndexes finds the insides of the large reservations that have no access and no file.
func unusedIndexes(maps string) (spans []addressSpan) {
	for line := range strings.Lines(maps) {
		var span addressSpan
		if _, err := fmt.Sscanf(line, "%x-%x ---p 00000000 00:00 0", &span.start, &span.end); err == nil && span.end-span.start > heapStep {
			spans = append(spans, addressSpan{span.start + indexMargin, span.end - indexMargin})
		}
	}
	return spans
}
