package memlimit

import (
	"fmt"
	"os"
	"syscall"
)

// leastRoom keeps the collector from running without a break under a cap that is nearly used up.
const leastRoom = 64 << 20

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
