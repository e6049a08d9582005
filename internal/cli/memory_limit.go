package cli

import (
	"math"
	"os"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
	"strconv"
	"strings"
)

// fitMemory tells the collector of the caps on this process, which it does not find
// by itself. Otherwise garbage, which may equal the live heap, gets the process killed.
func fitMemory() {
	spareAddresses()
	if os.Getenv("GOGC") == "" {
		paceCollector(100)
	}
	if os.Getenv("GOMEMLIMIT") != "" {
		return
	}
	if room := min(containerRoom(), processRoom()); room < 1<<50 {
		debug.SetMemoryLimit(room / 4 * 3)
	}
}

// largeHeap is the live heap past which garbage may grow to only half of it, since there may be a cap that cannot be seen.
const largeHeap = 256 << 20

// paceCollector looks at the live heap after the next collection, and after each that follows.
func paceCollector(percent int) {
	runtime.AddCleanup(new(*byte), func(percent int) {
		live := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
		metrics.Read(live)
		next := 100
		if live[0].Value.Uint64() > largeHeap {
			next = 50
		}
		if next != percent {
			debug.SetGCPercent(next)
		}
		paceCollector(next)
	}, percent)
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
