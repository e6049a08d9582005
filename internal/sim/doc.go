// Package sim runs the real runner, waker, history and fold on a simulated log, network and
// clock. A seed draws the graph, the calls, the faults and every delay. docs/simulation.md says
// how to use it, and how far a seed repeats.
//
// The clock is that of [testing/synctest]. Every call of the log and every task
// parks its goroutine, and the scheduler releases one at a time, when all others
// are blocked. The simulation's own state belongs to the scheduler's goroutine;
// others reach it only through [scheduler.arrive].
package sim
