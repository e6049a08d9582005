package script

import (
	"cmp"
	"context"
	"fmt"
	"runtime"
	"runtime/metrics"
	"sync"

	"go.starlark.net/starlark"

	"github.com/foldgraph/foldgraph/events"
)

// The bounds on one call. A stored log is replayed through its reducers, so a
// bound may be raised, but never lowered.
const (
	maxSteps      = 100_000_000
	maxCallDepth  = 5_000
	maxValueBytes = 64 << 20  // the memory of one string, list or dict
	maxHeldBytes  = 256 << 20 // the memory of all that a call has made and still holds
)

// What things cost: about their bytes in memory, and their time in steps.
const (
	itemBytes    = 16  // a slot of a list
	boxBytes     = 32  // the header of a string, list or tuple
	entryBytes   = 128 // an entry of a dict or set
	tableBytes   = 512 // an empty dict or set
	bytesPerStep = 16
	callSteps    = 10

	tickSteps      = 1 << 16  // between looks at the context
	heapCheckBytes = 32 << 20 // between looks at the heap
	lightBytes     = 32 << 10 // what a call may make, like tickSteps, before it needs a slot
)

var (
	errSteps = fmt.Errorf(
		"the script went past its limit of %d million steps; look for an endless loop, or move the work to a worker",
		maxSteps/1_000_000)
	errCallDepth = fmt.Errorf("calls nest deeper than the recursion limit of %d; look for an endless recursion",
		maxCallDepth)
	errValueSize = events.Errorf(events.TooLarge,
		"this would make a value too large for a script: the limit is %d MiB of memory", maxValueBytes>>20)
	errHeld = events.Errorf(events.TooLarge,
		"the script holds more than its memory limit of %d MiB; look for an endless loop", maxHeldBytes>>20)
	errNesting = fmt.Errorf("lists and dicts nest deeper than the limit of %d, or hold themselves", events.MaxDepth)
)

// meter keeps one call within its bounds.
type meter struct {
	thread starlark.Thread
	ctx    context.Context
	halted error // why the meter cancelled the thread

	made      int64 // bytes allocated so far, garbage included
	heapBase  int64 // the least that the heap has held at any look
	overLimit bool  // the call was refused for what it holds

	// pure is set for a script that the fold runs. Every replay must give its result
	// again, so only its steps bound it, and never the heap.
	pure      bool
	runsAlone bool // it holds heavyMutex

	slots      Slots
	hasSlot    bool
	copyBudget int // what it may still copy without one
}

func (m *meter) reset(ctx context.Context) {
	m.ctx, m.halted, m.made, m.heapBase, m.copyBudget = ctx, nil, 0, 0, lightBytes
	m.thread.Steps = 0
	m.thread.SetMaxExecutionSteps(tickSteps)
	m.thread.Uncancel()
}

// tick runs between instructions. Polling here spares each call the cost of
// registering with its context.
func (m *meter) tick(thread *starlark.Thread) {
	m.halted = cmp.Or(m.acquireSlot(), m.ctx.Err())
	if m.halted == nil && thread.Steps >= maxSteps {
		m.halted = errSteps
	}
	if m.halted != nil {
		thread.Cancel("halted")
	}
	thread.SetMaxExecutionSteps(min(thread.Steps+tickSteps, maxSteps))
}

// acquireSlot waits until the call may go on beside the others that share its slots.
func (m *meter) acquireSlot() error {
	if m.slots == nil || m.hasSlot {
		return nil
	}
	err := m.slots.AcquireSlot(m.ctx)
	m.hasSlot = err == nil
	return err
}

// acquireSlotToCopy takes a slot before a large JSON value is converted for this call
// alone. Otherwise each task of a fan-out would hold its copy while it waits for one.
func (m *meter) acquireSlotToCopy(v any) error {
	if m.slots == nil || m.hasSlot {
		return nil
	}
	m.copyBudget = budgetAfterCopy(v, m.copyBudget)
	if m.copyBudget >= 0 {
		return nil
	}
	return m.acquireSlot()
}

// budgetAfterCopy stops counting once the budget is gone. Texts are shared, and take none.
func budgetAfterCopy(v any, budget int) int {
	switch v := v.(type) {
	case []any:
		budget -= boxBytes + itemBytes*len(v)
		for i := 0; i < len(v) && budget >= 0; i++ {
			budget = budgetAfterCopy(v[i], budget)
		}
	case map[string]any:
		budget -= tableBytes + entryBytes*max(len(v)-4, 0)
		for _, item := range v {
			if budget < 0 {
				break
			}
			budget = budgetAfterCopy(item, budget)
		}
	}
	return budget
}

// release gives back what the call has taken.
func (m *meter) release() {
	if m.overLimit { // free its garbage, or the next call would take that for the heap's baseline
		m.overLimit = false
		runtime.GC()
	}
	if m.runsAlone {
		m.runsAlone = false
		heavyMutex.Unlock()
	}
	m.slots, m.hasSlot = nil, false
}

// work charges for steps that are about to be done inside one instruction.
func (m *meter) work(steps int64) error {
	m.thread.Steps += uint64(min(steps, maxSteps))
	if m.thread.Steps >= maxSteps {
		return errSteps
	}
	return nil
}

// allocate charges for a value that is about to be made.
func (m *meter) allocate(bytes int64) error {
	if bytes > maxValueBytes {
		return errValueSize
	}
	before := m.made
	if before+bytes > lightBytes {
		if err := m.acquireSlot(); err != nil {
			return err
		}
	}
	m.made += bytes
	if m.pure {
		m.runAloneIfHeavy()
	} else if m.made/heapCheckBytes != before/heapCheckBytes && m.holdsTooMuch(bytes) {
		m.overLimit = true
		return errHeld
	}
	return m.work(bytes / bytesPerStep)
}

// heavyMutex lets one pure call at a time allocate more than maxHeldBytes. The step limit
// allows each six times that, which several must not take at once. It only delays a call,
// and never changes its result.
var heavyMutex sync.Mutex

func (m *meter) runAloneIfHeavy() {
	if m.made > maxHeldBytes && !m.runsAlone {
		heavyMutex.Lock()
		m.runsAlone = true
	}
}

// holdsTooMuch is true only if both the call's own count and the heap's growth are over the limit.
// The count alone includes garbage, and the heap alone includes other calls.
func (m *meter) holdsTooMuch(coming int64) bool {
	if live := heapMetric("/gc/heap/live:bytes") + 1; m.heapBase == 0 || live < m.heapBase {
		m.heapBase = live
	}
	grown := func() bool {
		return heapMetric("/memory/classes/heap/objects:bytes")+coming-m.heapBase > maxHeldBytes
	}
	if m.made <= maxHeldBytes || !grown() {
		return false
	}
	runtime.GC()
	return grown()
}

func heapMetric(name string) int64 {
	sample := []metrics.Sample{{Name: name}}
	metrics.Read(sample)
	return int64(sample[0].Value.Uint64())
}

// times multiplies two sizes without overflow.
func times(a, b int64) int64 {
	const huge = 1 << 50
	if a <= 0 || b <= 0 {
		return 0
	}
	if a > huge/b {
		return huge
	}
	return a * b
}

func length(v starlark.Value) int64 { return int64(max(starlark.Len(v), 0)) }

// footprint is the memory of a value, without the values that it holds.
func footprint(v starlark.Value) int64 {
	switch v := v.(type) {
	case starlark.String:
		return int64(len(v))
	case starlark.Bytes:
		return int64(len(v))
	case decimal:
		return int64(len(v.String()))
	case starlark.Int:
		if _, small := v.Int64(); small {
			return 0
		}
		return int64(v.BigInt().BitLen() / 8)
	case *starlark.Dict, *starlark.Set:
		return tableBytes + entryBytes*max(length(v)-4, 0)
	case *starlark.Function:
		return entryBytes
	case starlark.Sequence:
		return boxBytes + times(itemBytes, int64(v.Len()))
	}
	return 0
}

// traverse charges for visiting all of v, as printing or comparing it does. A
// shared list counts each time that it is met. It returns about v's length as text.
func (m *meter) traverse(v starlark.Value, depth int) (size int64, err error) {
	if depth > events.MaxDepth+1 {
		return 0, errNesting
	}
	switch v.(type) {
	case starlark.Int:
		size = 4 + 3*footprint(v)
		return size, m.work(2 + times(size, size)>>14) // decimal conversion is not linear
	case starlark.String, starlark.Bytes, decimal:
		size = 2 + footprint(v)
		return size, m.work(2 + size/(4*bytesPerStep))
	case *starlark.Dict, *starlark.Set, *starlark.List, starlark.Tuple, *record:
		return m.traverseParts(v, depth)
	}
	return 4, m.work(2)
}

func (m *meter) traverseParts(v starlark.Value, depth int) (size int64, err error) {
	visit := func(part starlark.Value) bool {
		var more int64
		more, err = m.traverse(part, depth+1)
		if err == nil && size+more > maxValueBytes {
			err = errValueSize
		}
		size += more + 2
		return err == nil
	}
	switch v := v.(type) {
	case *starlark.Dict:
		v.Entries()(func(key, item starlark.Value) bool { return visit(key) && visit(item) })
	case *starlark.Set:
		v.Elements()(visit)
	case *starlark.List:
		v.Elements()(visit)
	case starlark.Tuple:
		v.Elements()(visit)
	case *record:
		_ = visit(v.values[0]) && visit(v.values[1])
	}
	if err != nil {
		return 0, err
	}
	return size, m.work(2 * callSteps)
}

// print charges for turning v into text.
func (m *meter) print(v starlark.Value) error {
	size, err := m.traverse(v, 0)
	if err != nil {
		return err
	}
	// Escapes lengthen the text, and its buffer grows by copying.
	m.made += 2 * size
	return m.allocate(2 * size)
}
