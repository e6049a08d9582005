// Package fold turns a thread's events into its state, and its state into
// decisions. Live runs, recovery, replay and tests all call this code. It has
// no I/O, clock, randomness or goroutine: the time and new IDs arrive in a
// [Stamp].
//
// To read a thread, pass its events to [Thread.Apply] in stream order. To learn
// what each one meant, pass it to [Thread.Step] instead, which returns its
// [Effects]. An [Outline] gives the little that is known of a thread that is too
// damaged to fold. No other package looks at a record's type.
//
// To run one, repeat:
//
//  1. Give each write that has come to [Thread.Offer].
//  2. Call [Thread.Decide]. If it returns a [Proposal], make the writes durable,
//     then append its record by compare-and-set. On success go on with its
//     Thread; [Proposal.Effects] says what it did. If another record came first,
//     drop the proposal and Apply that one.
//  3. Otherwise start each task that [Thread.NextTask] gives, and wait for a
//     write or until [Thread.Due].
//
// A crash before a write is durable runs its task again. A crash between the
// write and its record loses nothing: the write is found in the log, and the
// same decision follows. A crash after a barrier leaves its tasks open for the
// next runner.
//
// # Stability
//
// Only the names that api.txt lists are stable: those that read a thread.
// The rest are exported for the engine's other packages, and change without notice.
package fold
