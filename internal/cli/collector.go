package cli

import (
	"os"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
	"sync"
)

const (
	// largeHeap is the live heap past which garbage may grow to only half of it, since there may be a cap that cannot be seen.
	largeHeap = 512 << 20
	// ballastBytes count as live, and so a small heap is collected as seldom as one of that size.
	ballastBytes = 128 << 20
)

// pacer decides how much garbage the process may hold. Nothing else steers the collector.
type pacer struct {
	mutex   sync.Mutex
	percent int    // as GOGC
	ballast []byte // never touched, so only the collector counts it
}

var pace = pacer{percent: 100}

// steerCollector tells the collector of the caps on this process, which it does not
// find by itself, and paces it. GOMEMLIMIT and GOGC each take the place of one of those.
func steerCollector() {
	spareAddresses()
	if room := memoryRoom(); room != uncapped && os.Getenv("GOMEMLIMIT") == "" {
		debug.SetMemoryLimit(room / 4 * 3)
	}
	if os.Getenv("GOGC") == "" {
		pace.follow()
	}
}

// follow looks at the live heap after the next collection, and after each that follows.
func (p *pacer) follow() {
	runtime.AddCleanup(new(*byte), func(p *pacer) {
		live := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
		metrics.Read(live)
		p.adjust(int64(live[0].Value.Uint64()))
		p.follow()
	}, p)
}

func (p *pacer) adjust(live int64) {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	percent := 100
	if live-int64(len(p.ballast)) > largeHeap {
		percent, p.ballast = 50, nil
	}
	if percent != p.percent {
		p.percent = percent
		debug.SetGCPercent(percent)
	}
}

func (p *pacer) carry(ballast []byte) {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	p.ballast = ballast
}

// CollectSeldom trades a fixed amount of memory for speed, until the result is called
// or the heap proves large. It is for a pass that makes much garbage and keeps little, where a
// higher GOGC would also multiply the memory of a large state. Under a tight cap it does nothing.
func CollectSeldom() (restore func()) {
	if debug.SetMemoryLimit(-1) >= 8*ballastBytes {
		pace.carry(make([]byte, ballastBytes))
	}
	return func() { pace.carry(nil) }
}
