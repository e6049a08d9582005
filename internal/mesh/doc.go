// Package mesh makes a process a fold service: it wakes the threads of
// [service.Service], and fronts it with the NATS API, run notices and triggers.
//
// Nothing is stranded, because every reason to look at a thread is a message that
// is held until that reason has passed:
//
//   - A thread's newest event is held until the thread has stopped, or all its work
//     is durably queued or timed. Older events are acknowledged at once.
//   - A due timer, or a wake-up for Go code, is held in the same way.
//   - A record that ends a run is held until its notice is stored.
//   - A trigger's message is held until its action and its position are stored. A signal
//     or a cancel that comes before its thread is stored until that has taken it.
//
// What a dead service held goes to another. If a derived store is lost, a sweep
// of the threads' last records takes the place of its messages. Which service
// gets a message decides only who does the work; safety comes from compare-and-set.
package mesh
