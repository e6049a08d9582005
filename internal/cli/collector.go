package cli

import (
	"runtime"
	"runtime/debug"
)

const ballastBytes = 128 << 20

// CollectSeldom trades a fixed amount of memory for speed, until the result is
// called. It is for a pass that makes much garbage and keeps little, where a higher
// GOGC would also multiply the memory of a large state. Under a tight cap it does nothing.
func CollectSeldom() (restore func()) {
	if debug.SetMemoryLimit(-1) < 8*ballastBytes {
		return func() {}
	}
	ballast := make([]byte, ballastBytes) // never touched, so only the collector counts it
	return func() { runtime.KeepAlive(ballast) }
}
