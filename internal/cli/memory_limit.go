package cli

import (
	"math"
	"os"
	"runtime/debug"
	"strconv"
	"strings"
)

// fitMemory tells the collector of the caps on this process, which it does not find
// by itself. Otherwise garbage, which may equal the live heap, gets the process killed.
func fitMemory() {
	spareAddresses()
	if os.Getenv("GOMEMLIMIT") != "" {
		return
	}
	if room := min(containerRoom(), processRoom()); room < 1<<50 {
		debug.SetMemoryLimit(room / 4 * 3)
	}
}

func containerRoom() int64 {
	for _, path := range []string{"/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes"} {
		data, _ := os.ReadFile(path) // most systems have neither
		if limit, err := strconv.ParseInt(strings.TrimSpace(string(data)), 10, 64); err == nil {
			return limit
		}
	}
	return math.MaxInt64
}
