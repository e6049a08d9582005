package events

// Format is the version of the stored events. Readers refuse a later one.
const Format = 2

// The limits on what one thread may send or hold.
const (
	MaxValueBytes    = 16 << 20  // one input, write or memory item
	MaxStateBytes    = 256 << 20 // a thread's state, as JSON
	MaxStateMemory   = 768 << 20 // and as [Measure] estimates it in memory
	MaxDepth         = 200       // nested lists and objects
	MaxTasks         = 100_000   // tasks in one superstep
	MaxThreadIDBytes = 256
)
