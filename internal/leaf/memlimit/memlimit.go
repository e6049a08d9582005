// Package memlimit sets the runtime's memory limit from the caps on the process, which the runtime does not find.
package memlimit

import (
	"math"
	"os"
	"runtime/debug"
	"strconv"
	"strings"
)

const uncapped = math.MaxInt64

// Set gives the heap three quarters of what the caps leave, unless GOMEMLIMIT is set.
func Set() {
	if room := memoryRoom(); room != uncapped && os.Getenv("GOMEMLIMIT") == "" {
		debug.SetMemoryLimit(room / 4 * 3)
	}
}

// memoryRoom is what the caps on this process leave for the heap, or [uncapped].
func memoryRoom() int64 {
	const vast = 1 << 50 // cgroup v1 gives a number for no cap
	if room := min(containerRoom(), processRoom()); room < vast {
		return room
	}
	return uncapped
}

func containerRoom() int64 {
	for _, path := range []string{"/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes"} {
		data, _ := os.ReadFile(path) // most systems have neither
		if limit, err := strconv.ParseInt(strings.TrimSpace(string(data)), 10, 64); err == nil {
			return limit
		}
	}
	return uncapped
}
